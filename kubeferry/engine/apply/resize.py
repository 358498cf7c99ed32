"""Resizes a Pod's copy in place. That needs the `resize` subresource, so an apply cannot do it."""

from kubeferry.apis import marks
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import Object
from kubeferry.engine.changes import Action, Change, WriteOptions
from kubeferry.kinds.patches import merge_patch
from kubeferry.kube.client import Client
from kubeferry.kube.errors import NotServed
from kubeferry.sdk.desired import FullCopy


class CannotResize(KubeferryError):
    reason = "CannotResize"


def push_resize(member: Client, copy: FullCopy, change: Change, options: WriteOptions) -> Change:
    """Resizes the copy after `change` if it differs, and returns both as one change."""
    live = change.after
    if not copy.resize or live is None or marks.is_terminating(live):
        return change
    wanted = live | {"spec": _resized(live["spec"], copy.resize)}
    if wanted == live:
        return change
    try:
        # Dry-run first. If admission reverts the resize, it would otherwise be sent forever.
        after = member.resize(copy.target, wanted, dry_run=True)
        if after["spec"] == live["spec"]:
            raise CannotResize("the cluster's admission keeps the Pod at its current size")
        if not options.dry_run:
            options.check_lease()
            after = member.resize(copy.target, wanted)
    except NotServed:
        raise CannotResize("resizing a Pod in place needs Kubernetes 1.33 or later") from None
    action = Action.UPDATE if change.action is Action.NONE else change.action
    return Change(action, change.before, after)


def _resized(spec: Object, resize: Object) -> Object:
    """Merges `resize` into a Pod's spec. Containers are matched by name."""
    spec = dict(spec)
    for field, value in resize.items():
        if isinstance(value, list):
            by_name = {each["name"]: each for each in value}
            spec[field] = [merge_patch(each, by_name.get(each["name"], {})) for each in spec[field]]
        else:
            spec[field] = merge_patch(spec.get(field, {}), value)
    return spec
