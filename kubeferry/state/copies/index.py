"""What was last seen of each source and copy. Only a difference makes a key dirty.

This is an informer's cache, reduced to hashes and kept in Redis, so that every process shares
it, and a list can tell which objects have gone.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from kubeferry.apis.selectors import Scope
from kubeferry.core.keys import Key
from kubeferry.state.broker import PREFIX
from kubeferry.state.copies.kept import KeepChanges
from kubeferry.state.key_state import read_copies
from kubeferry.state.queue.request import Lane
from kubeferry.state.store import Store, chunks

#: The fingerprint of an object that no longer exists.
GONE = ""
#: A fingerprint that matches no record, so the copy is read again.
UNKNOWN = "unknown"


@dataclass(frozen=True)
class SeenSource:
    key: Key
    fingerprint: str
    policies: Sequence[Key] = ()
    #: The source's UID, if a watch saw it being deleted.
    deleted: str = ""
    #: It was deleted because its time to live had passed.
    expired: bool = False
    #: Its keep annotation, or "". None if the source's metadata was not seen.
    keep: str | None = None
    #: The policies that record that annotation, and whether each one's status has it now.
    recorders: Mapping[Key, bool] = field(default_factory=dict)


@dataclass(frozen=True)
class SeenCopy:
    target: Key
    fingerprint: str
    source: Key | None = None
    #: The copy's resourceVersion. It shows a change of status, which the fingerprint does not.
    version: str = ""


class Index:
    def __init__(self, store: Store, patrol: str | None = None) -> None:
        """With `patrol`, the keys that this enqueues count as findings of that policy's patrol."""
        self._store = store
        self._patrol = patrol
        self.keep_changes = KeepChanges(store)

    def observe_sources(
        self,
        seen: Iterable[SeenSource],
        lane: Lane,
        snapshot_version: str | None = None,
        force: bool = False,
        pending: bool = False,
        new: bool = False,
    ) -> str | None:
        """Enqueues the sources that have changed or, with `force`, all of them.

        With `pending`, their policies are not Ready until they are reconciled. `new` says that
        those policies have never had copies. If `snapshot_version` is out of date, this stops and
        returns the current version.
        """
        entries = (
            {
                "id": each.key.id,
                "gvr": str(each.key.gvr),
                "fingerprint": each.fingerprint,
                "policies": [policy.id for policy in each.policies],
                "deleted": each.deleted or False,
                "expired": each.expired,
                "keep": False if each.keep is None else each.keep,
                "recorders": [[it.id, str(it.gvr), has] for it, has in each.recorders.items()],
            }
            for each in seen
        )
        for chunk in chunks(entries):
            options = {
                "lane": lane,
                "snapshot": snapshot_version,
                "force": force,
                "pending": pending,
                "new": new,
            }
            if newer := self._store.run(
                "observe_sources", sources=chunk, patrol=self._patrol, **options
            ):
                return str(newer)
        return None

    def observe_copies(self, seen: Iterable[SeenCopy], lane: Lane) -> None:
        entries = (
            {
                "id": each.target.id,
                "fingerprint": each.fingerprint,
                "version": each.version,
                "source": each.source.id if each.source else False,
                "gvr": str(each.source.gvr) if each.source else False,
            }
            for each in seen
        )
        for chunk in chunks(entries):
            self._store.run("observe_copies", copies=chunk, lane=lane, patrol=self._patrol)

    def are_examined(self, copies: Iterable[tuple[Key, Key]]) -> bool:
        """Whether a worker has read each of these copies, given as a source and a target.

        After a flush, a policy's status counts are incomplete until this is true.
        """
        pairs = list(copies)
        with self._store.session() as redis:
            states = read_copies(redis, pairs)
        return all(
            any(
                key.id == target.id and record.policy
                for key, record in state.records.get(target.cluster, {}).items()
            )
            for (_, target), state in zip(pairs, states, strict=True)
        )

    def sources(self, scope: Scope) -> Iterator[Key]:
        return self._keys("sources", scope)

    def copies(self, scope: Scope) -> Iterator[Key]:
        return self._keys("copies", scope)

    def copies_among(self, scope: Scope, targets: Sequence[Key]) -> list[Key]:
        """Returns those of the scope's `targets` that have a known copy. No others are read."""
        name = f"{PREFIX}copies:{scope.cluster}:{scope.gvr.type}"
        with self._store.session() as redis:
            return [
                target
                for chunk in chunks(targets)
                for target, source in zip(
                    chunk, redis.hmget(name, [each.path for each in chunk]), strict=True
                )
                if source
            ]

    def _keys(self, side: str, scope: Scope) -> Iterator[Key]:
        name = f"{PREFIX}{side}:{scope.cluster}:{scope.gvr.type}"
        with self._store.session() as redis:
            paths = [path for path, _ in redis.hscan_iter(name, count=1000)]
        return filter(scope.covers, (Key.parse(scope.cluster, scope.gvr, path) for path in paths))
