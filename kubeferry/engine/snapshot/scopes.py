"""The scopes that the watch process watches for a snapshot."""

from collections import defaultdict

from kubeferry.apis.selectors import Scope
from kubeferry.core.keys import HUB, SECRETS, SYSTEM_NAMESPACE
from kubeferry.engine.snapshot.snapshot import Snapshot

CREDENTIALS = Scope(HUB, SECRETS, SYSTEM_NAMESPACE)


def source_scopes(snapshot: Snapshot) -> set[Scope]:
    """Returns the scopes in which to watch sources: one for each cluster and type.

    The exception is a type that every policy narrows with a field selector. Each selector then gets
    its own scope, because a hub may have many Pods of which few matter.
    """
    by_type = defaultdict(list)
    for _, syncer in sorted(snapshot.syncers.items()):
        for scope in syncer.declared.sources:
            if snapshot.destinations[scope.cluster].id:
                by_type[scope.cluster, scope.gvr.type].append(scope)
    merged = set()
    for scopes in by_type.values():
        all_select_fields = all(scope.fields for scope in scopes)
        for fields in {scope.fields for scope in scopes} if all_select_fields else ("",):
            merged.add(Scope(scopes[-1].cluster, scopes[-1].gvr, fields=fields))
    return merged
