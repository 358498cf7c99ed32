"""Permits that let a worker delete a copy although the prune guard would hold it.

A permit that is lost with Redis does no harm: the guard counts again, or the user prunes again.
"""

from collections.abc import Iterable, Sequence

from kubeferry.core.keys import Key
from kubeferry.state.key_state import PermitKind, read_copies
from kubeferry.state.store import Store, chunks

#: A source, and the target of its copy.
Pair = tuple[Key, Key]


class DeletionPermits:
    def __init__(self, store: Store) -> None:
        self._store = store

    def grant(self, copies: Iterable[Pair], kind: PermitKind = PermitKind.SOURCE_MISSING) -> None:
        """Also enqueues the sources, so that the permits are used."""
        entries = (
            {"id": target.id, "source": source.id, "gvr": str(source.gvr)}
            for source, target in copies
        )
        for chunk in chunks(entries):
            self._store.run("grant_permits", copies=chunk, field=kind)

    def are_granted(self, copies: Sequence[Pair]) -> list[bool]:
        """Whether each copy may be deleted although its source is missing."""
        with self._store.session() as redis:
            states = read_copies(redis, copies)
        return [
            target.cluster in state.permits([target.cluster]).source_missing
            for (_, target), state in zip(copies, states, strict=True)
        ]
