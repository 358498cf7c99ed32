"""Finds ownerless copies: their policy no longer exists, or has no record of them.

Only `resync --prune` removes them.
"""

from collections.abc import Iterable, Iterator

from kubeferry.core.keys import GVR
from kubeferry.engine.prune.copies import FoundCopy, is_ownerless, list_copies
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.kube.errors import Forbidden, Unavailable


def find_ownerless(
    snapshot: Snapshot, cluster: str, types: Iterable[GVR] | None = None
) -> Iterator[FoundCopy]:
    """Yields a cluster's ownerless copies. Without `types`, it searches every served type."""
    if types is None:
        served = snapshot.clients.of(cluster).discovery.everything()
        types = (each.gvr for each in served if each.watchable)
    for gvr in types:
        try:
            yield from (
                each
                for each in list_copies(snapshot, cluster, gvr)
                if is_ownerless(snapshot, each.policy, each.target) and not each.has_owner
            )
        except (Forbidden, Unavailable):
            # Skip a type that is unavailable or forbidden. kubeferry is unlikely to have written a
            # type that it may not list.
            continue
