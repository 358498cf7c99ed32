"""Decides from whom a policy's content is withheld, and which of it is public anyway."""

from collections.abc import Callable, Collection, Iterable, Sequence

from kubeferry.core.keys import Key, Object
from kubeferry.engine.plan.reader import Reader
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.kinds.free_text import FreeText, keys_and_values_in
from kubeferry.modes.propagation.contents import Contents
from kubeferry.modes.propagation.sources import Source
from kubeferry.modes.propagation.syncer import PropagationSyncer
from kubeferry.sources.inputs import RemoteEntry

#: Whether the hub lets the caller read all of these Secrets.
MayRead = Callable[[Collection[Key]], bool]


def may_read_none(secrets: Collection[Key]) -> bool:
    return not secrets


def free_text_of(
    snapshots: Iterable[Snapshot], ref: str, source: Key | None, cluster: str, may_read: MayRead
) -> FreeText | None:
    """Returns what to withhold of a source's copy and of what that owns, or None for nothing.

    A live object does not say which render it came from, and an old ReplicaSet outlasts every
    revision. So this covers all of a policy that has ever had a Secret in `valuesFrom`, apart from
    the keys and values that the reader can find in a version of the source that got none.
    """
    found = [(each, each.syncers.get(ref)) for each in snapshots]
    syncers = [(each, it) for each, it in found if isinstance(it, PropagationSyncer)]
    if may_read({key for _, it in syncers for key in it.render_state.values_secrets}):
        return None
    secrets, public = set[str](), set[str]()
    for snapshot, syncer in syncers:
        release, state = syncer.release, syncer.render_state
        secrets |= state.template_secrets or set()
        revisions = ((each, each.remote_entries) for each in release.revisions.values())
        for whole, entries in ((release.live, state.remote.rendered.results.entries), *revisions):
            contents = release.narrowed(whole, cluster)
            if source and contents and not secrets_behind(contents, entries, source.id, cluster):
                public |= keys_and_values_in(_body(snapshot, contents, source))
    return FreeText(secrets, public)


def secrets_behind(
    contents: Contents, entries: Sequence[RemoteEntry], source_id: str, cluster: str
) -> set[Key]:
    """Returns the `valuesFrom` Secrets of the entries that give this source to the cluster."""
    rendered = {at: it.rendered or {} for at, it in enumerate(contents.entries.entries)}
    return {
        key
        for entry in entries
        for key in entry.values_secrets
        if any(it.key.id == source_id for _, it in rendered.get(entry.number, {}).get(cluster, ()))
    }


def _body(snapshot: Snapshot, contents: Contents, key: Key) -> Object:
    source = contents.source(key, Reader(snapshot))
    return source.body if isinstance(source, Source) else {}
