"""Creates or updates a peer's namespace, ServiceAccount and roles on this hub."""

from contextlib import suppress

from kubeferry.apis import marks
from kubeferry.clusters.hub import new_object
from kubeferry.clusters.identity import RBAC, binding_of
from kubeferry.core.keys import GVR, Key, Object
from kubeferry.kube.client import Client, unchanged
from kubeferry.kube.errors import Conflict

#: On a role that is kept only so that copies can be pruned: when its grace period began.
ENDING_SINCE = f"{marks.DOMAIN}/ending-since"


def grant(
    hub: Client, account: Key, role: Key, rules: list[Object], since: str | None = None
) -> None:
    """Writes a role and its binding, or deletes both if there are no rules."""
    kind = "Role" if role.namespace else "ClusterRole"
    binding = role.served_as(GVR(RBAC, "v1", f"{kind.lower()}bindings"))
    if not rules:
        hub.delete_if_present(binding)
        hub.delete_if_present(role)
        return
    keep(hub, role, kind, {"rules": rules}, since)
    keep(hub, binding, f"{kind}Binding", binding_of(kind, role.name, account))


def keep(hub: Client, key: Key, kind: str, content: Object, since: str | None = None) -> Object:
    """Creates the object, or patches it if it differs. `since` is its ENDING_SINCE annotation."""
    wanted = new_object(key, kind, **content)
    wanted["metadata"]["annotations"] = {ENDING_SINCE: since} if since else {}
    live = hub.get(key)
    if live and live.get("roleRef") != wanted.get("roleRef"):
        # A binding's roleRef is immutable, so the binding has to be recreated.
        hub.delete(key, unchanged(live))
        live = None
    if live is None:
        # `join` and a worker may take the same step at once.
        with suppress(Conflict):
            return hub.create(key, wanted)
        return wanted
    if live | content != live or marks.annotations(live).get(ENDING_SINCE) != since:
        metadata = {**unchanged(live), "annotations": {ENDING_SINCE: since}}
        return hub.patch(key, content | {"metadata": metadata})
    return live
