"""The ServiceAccount and ClusterRole that one hub uses in a member."""

from kubeferry.clusters.hub import ensure_system_namespace, new_object
from kubeferry.core.hashing import digest
from kubeferry.core.keys import GVR, SERVICE_ACCOUNTS, SYSTEM_NAMESPACE, Key, Object
from kubeferry.kube.client import Client

RBAC = "rbac.authorization.k8s.io"

# A policy may copy any type, and RBAC requires `escalate` and `bind` to write roles. Impersonation,
# certificate approval and non-resource URLs are not granted.
_VERBS = ["get", "list", "watch", "create", "update", "patch", "delete"]
_RULES = [
    {"apiGroups": ["*"], "resources": ["*"], "verbs": _VERBS},
    {"apiGroups": [RBAC], "resources": ["roles", "clusterroles"], "verbs": ["bind", "escalate"]},
]


def service_account(cluster: str, hub_id: str) -> Key:
    name = f"kubeferry-{digest(hub_id)[:10]}"
    return Key(cluster, SERVICE_ACCOUNTS, SYSTEM_NAMESPACE, name)


def ensure_identity(member: Client, hub_id: str) -> None:
    role, binding, account = _keys(member.name, hub_id)
    ensure_system_namespace(member)
    owner = member.apply(role, new_object(role, "ClusterRole", rules=_RULES))
    member.apply(account, _owned(new_object(account, "ServiceAccount"), owner))
    grant = binding_of("ClusterRole", role.name, account)
    member.apply(binding, _owned(new_object(binding, "ClusterRoleBinding", **grant), owner))


def remove_identity(member: Client, hub_id: str, as_itself: bool) -> None:
    """Deletes the role, its binding and the ServiceAccount.

    `as_itself` means that `member` authenticates as that ServiceAccount, which loses its
    permissions with the role. Then only the role is deleted, and the garbage collector removes the
    rest.
    """
    keys = _keys(member.name, hub_id)
    for key in keys[:1] if as_itself else keys:
        member.delete_if_present(key)


def binding_of(kind: str, role: str, account: Key) -> Object:
    subject = {"kind": "ServiceAccount", "namespace": account.namespace, "name": account.name}
    return {"roleRef": {"apiGroup": RBAC, "kind": kind, "name": role}, "subjects": [subject]}


def _keys(cluster: str, hub_id: str) -> tuple[Key, Key, Key]:
    account = service_account(cluster, hub_id)
    role = Key(cluster, GVR(RBAC, "v1", "clusterroles"), "", account.name)
    return role, role.served_as(GVR(RBAC, "v1", "clusterrolebindings")), account


def _owned(obj: Object, owner: Object) -> Object:
    reference = {name: owner[name] for name in ("apiVersion", "kind")}
    reference |= {name: owner["metadata"][name] for name in ("name", "uid")}
    obj["metadata"]["ownerReferences"] = [reference]
    return obj
