"""Reads how a federated object asks for its copies to be deleted."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import orjson

from kubeferry.apis import marks
from kubeferry.core.keys import Key, Object
from kubeferry.modes.federated.placement import is_orphaning
from kubeferry.modes.federated.types import DELETE_OPTION
from kubeferry.sdk.desired import DeleteCopy, Skip

_POLICIES = ("Background", "Foreground", "Orphan")
# An invalid annotation blocks deletion, because it may have been meant to orphan dependants.
_INVALID = Skip(
    "InvalidDeleteOption",
    f'the annotation {DELETE_OPTION} must be JSON such as {{"propagationPolicy": "Orphan"}}, '
    "with at most gracePeriodSeconds besides",
    announce=True,
    allows_deletion=False,
)


def deletion(source: Object) -> Callable[[Key], DeleteCopy] | Skip:
    """Returns a function that builds each DeleteCopy, or a Skip if the annotation is invalid."""
    text = marks.annotations(source).get(DELETE_OPTION)
    if text is None or is_orphaning(source):
        return DeleteCopy
    with suppress(orjson.JSONDecodeError):
        if isinstance(given := orjson.loads(text), dict):
            # Go's field names, which KubeFed's own helper wrote, differ only in case.
            options = {name.lower(): value for name, value in given.items() if value is not None}
            older = "Orphan" if options.pop("orphandependents", False) else "Background"
            policy = options.pop("propagationpolicy", older)
            grace = options.pop("graceperiodseconds", None)
            is_valid = policy in _POLICIES and (
                grace is None or (type(grace) is int and grace >= 0)
            )
            if is_valid and options.keys() <= {"kind", "apiversion"}:
                return partial(DeleteCopy, grace_seconds=grace, propagation=policy)
    return _INVALID
