"""Finds the Secret values that a member, a controller or a Pod may quote in a message."""

import time
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice

from kubeferry.apis.selectors import Scope
from kubeferry.core.keys import SECRETS, Key, Object
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.kinds import secret_references
from kubeferry.kinds.free_text import FreeText, values_in
from kubeferry.kinds.rules import is_custom
from kubeferry.kube.errors import Forbidden
from kubeferry.sdk.full_syncer import FullSyncer
from kubeferry.telemetry.redaction import passwords_in

_MAX_SECRETS = 50
# A page has up to 500 objects.
_MAX_PAGES = 10


def quotable_values(
    snapshot: Snapshot, target: Key, obj: Object, age: float, may_leave_namespace: bool
) -> set[str]:
    """Returns the values of the Secrets that the copy names or owns, as read in the last `age` s.

    Masking a value confirms a guess at it, so a namespaced policy stays in its namespace.
    """
    named = secret_references.named(target, obj)
    keys = [each for each in named if may_leave_namespace or each.namespace == target.namespace]
    shared = partial(snapshot.singleflight.since, start=time.monotonic() - age)
    if is_custom(target.gvr) and target.namespace:
        scope = Scope(target.cluster, SECRETS, target.namespace)
        owned = shared(("owners", scope), read=lambda: list(_owned(snapshot, scope)))
        keys += [key for owner, key in owned if owner == obj["metadata"]["uid"]]
    secrets = [
        shared(("quoted", key), read=partial(_read, snapshot, key))
        for key in islice(dict.fromkeys(keys), _MAX_SECRETS)
    ]
    return passwords_in(filter(None, secrets), obj)


def encoded_values(syncer: FullSyncer, objects: Iterable[Object]) -> set[str]:
    """Returns the text in these copies that a chart may have made from a Secret's value."""
    if (secrets := syncer.template_secrets()) is None:
        return set()
    free_text = FreeText(secrets, values_in(syncer.policy.obj["spec"]))
    return set[str]().union(*map(free_text.quotable, objects))


def _owned(snapshot: Snapshot, scope: Scope) -> Iterator[tuple[str, Key]]:
    """Yields each owner's UID with its Secret. Only metadata is listed."""
    try:
        for page in islice(snapshot.clients.of(scope.cluster).pages(scope), _MAX_PAGES):
            for each in page.items:
                for owner in each["metadata"].get("ownerReferences") or ():
                    yield owner["uid"], Key.of(scope.cluster, SECRETS, each)
    except Forbidden:
        return


def _read(snapshot: Snapshot, key: Key) -> Object | None:
    try:
        return snapshot.clients.read(key)
    except Forbidden:
        return None
