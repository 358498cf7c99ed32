"""Changes of sources' keep annotations, until a policy's status has recorded them."""

from collections.abc import Mapping

from kubeferry.core.keys import Key
from kubeferry.state.broker import PREFIX
from kubeferry.state.store import Store, chunks


class KeepChanges:
    def __init__(self, store: Store) -> None:
        self._store = store

    def read(self, policy: Key) -> dict[str, bool]:
        """Returns, by source ID, whether the source now has a keep annotation."""
        with self._store.session() as redis:
            found = redis.hgetall(f"{PREFIX}kept:{policy.id}")
        return {source: value == "true" for source, value in found.items()}

    def forget(self, policy: Key, changes: Mapping[str, bool]) -> None:
        """Forgets these changes, except for the sources that have changed again."""
        for chunk in chunks(changes.items()):
            self._store.run("forget_keep_changes", policy=policy.id, changes=chunk)
