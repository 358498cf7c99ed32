"""The ServiceAccount and ClusterRole that one hub uses in a member."""

from collections.abc import Sequence
from contextlib import suppress

from kubeferry.clusters.hub import ensure_system_namespace, new_object
from kubeferry.core.hashing import digest
from kubeferry.core.keys import GVR, SERVICE_ACCOUNTS, SYSTEM_NAMESPACE, Key, Object
from kubeferry.kube.client import Client
from kubeferry.kube.errors import NotFound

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


def identity_objects(cluster: str, hub_id: str) -> list[Object]:
    """Returns the role, its binding and the ServiceAccount."""
    role, binding, account = identity_keys(cluster, hub_id)
    return [
        new_object(role, "ClusterRole", rules=_RULES),
        new_object(binding, "ClusterRoleBinding", **binding_of("ClusterRole", role.name, account)),
        new_object(account, "ServiceAccount"),
    ]


def ensure_identity(member: Client, hub_id: str) -> None:
    role_key, binding_key, account_key = identity_keys(member.name, hub_id)
    role, binding, account = identity_objects(member.name, hub_id)
    ensure_system_namespace(member)
    owned = owned_by(member.apply(role_key, role))
    member.apply(account_key, account | {"metadata": account["metadata"] | owned})
    member.apply(binding_key, binding | {"metadata": binding["metadata"] | owned})


def remove_identity(
    member: Client, hub_id: str, as_itself: bool, agent: Sequence[Key] = ()
) -> None:
    """Deletes the role, its binding and the ServiceAccount, and the objects in `agent`.

    `as_itself` means that `member` authenticates as that ServiceAccount, which loses its
    permissions with the role. Then only the role is deleted, and the garbage collector removes the
    rest.
    """
    role, *others = identity_keys(member.name, hub_id)
    # A manifest cannot have owner references, as they need the owner's UID.
    if as_itself and agent and (owner := member.get(role)):
        for key in (*others, *agent):
            with suppress(NotFound):
                member.patch(key, {"metadata": owned_by(owner)})
    for key in [role] if as_itself else [*agent, role, *others]:
        member.delete_if_present(key)


def binding_of(kind: str, role: str, account: Key) -> Object:
    subject = {"kind": "ServiceAccount", "namespace": account.namespace, "name": account.name}
    return {"roleRef": {"apiGroup": RBAC, "kind": kind, "name": role}, "subjects": [subject]}


def identity_keys(cluster: str, hub_id: str) -> tuple[Key, Key, Key]:
    account = service_account(cluster, hub_id)
    role = Key(cluster, GVR(RBAC, "v1", "clusterroles"), "", account.name)
    return role, role.served_as(GVR(RBAC, "v1", "clusterrolebindings")), account


def owned_by(owner: Object) -> Object:
    reference = {name: owner[name] for name in ("apiVersion", "kind")}
    reference |= {name: owner["metadata"][name] for name in ("name", "uid")}
    return {"ownerReferences": [reference]}
