"""Names a policy's sources as its status does. Redis has only their resource names."""

from contextlib import suppress

from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import Key
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.sdk.full_syncer import FullSyncer


def kind_of(snapshot: Snapshot, syncer: FullSyncer, source: Key) -> str:
    for served in syncer.declared.types:
        if served.gvr.type == source.gvr.type:
            return served.kind
    known = (*(scope.gvr for scope in syncer.declared.sources), *syncer.policy.footprint.gvrs)
    gvr = next((each for each in known if each.type == source.gvr.type), source.gvr)
    # Ask the hub, because the source's own cluster may be unreachable.
    with suppress(KubeferryError):
        return snapshot.clients.hub.discovery.by_gvr(gvr).kind
    return source.gvr.type
