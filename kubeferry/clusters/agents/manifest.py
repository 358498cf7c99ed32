"""The objects that run an agent in its cluster."""

from dataclasses import dataclass, replace

from kubeferry.apis import marks
from kubeferry.clusters.hub import new_object
from kubeferry.clusters.identity import RBAC, binding_of, identity_objects, service_account
from kubeferry.core.hashing import digest
from kubeferry.core.keys import (
    GVR,
    NAMESPACES,
    SECRETS,
    SERVICE_ACCOUNTS,
    SYSTEM_NAMESPACE,
    Key,
    Object,
)
from kubeferry.core.secret_data import as_data
from kubeferry.tunnel.join_secret import JoinSecret, key_secret

_DEPLOYMENTS = GVR("apps", "v1", "deployments")
_ROLES, _ROLE_BINDINGS = GVR(RBAC, "v1", "roles"), GVR(RBAC, "v1", "rolebindings")


@dataclass(frozen=True)
class AgentObjects:
    cluster: str
    hub_id: str

    @property
    def name(self) -> str:
        """It differs by hub and by cluster, so a manifest never displaces another's agent."""
        return f"kubeferry-agent-{digest([self.hub_id, self.cluster])[:10]}"

    @property
    def key_secret(self) -> Key:
        return key_secret(self._key(SECRETS))

    @property
    def keys(self) -> list[Key]:
        """Those of the agent's own objects, in the order in which to delete them."""
        types = (_DEPLOYMENTS, _ROLE_BINDINGS, _ROLES, SERVICE_ACCOUNTS, SECRETS)
        return [*map(self._key, types), self.key_secret]

    def manifest(self, join: JoinSecret, image: str) -> list[Object]:
        namespace = new_object(Key(self.cluster, NAMESPACES, "", SYSTEM_NAMESPACE), "Namespace")
        account = self._key(SERVICE_ACCOUNTS)
        binding = binding_of("Role", self.name, account)
        objects = [
            *identity_objects(self.cluster, self.hub_id),
            new_object(account, "ServiceAccount"),
            new_object(self._key(_ROLES), "Role", rules=self._rules()),
            new_object(self._key(_ROLE_BINDINGS), "RoleBinding", **binding),
            new_object(self._key(SECRETS), "Secret", data=as_data(join.dump())),
            new_object(self._key(_DEPLOYMENTS), "Deployment", spec=self._deployment(join, image)),
        ]
        for each in objects:
            each["metadata"]["labels"] = {marks.AGENT_LABEL: "true"}
        return [namespace, *objects]

    def _key(self, gvr: GVR) -> Key:
        return replace(service_account(self.cluster, self.hub_id), gvr=gvr, name=self.name)

    def _rules(self) -> list[Object]:
        hubs_account = service_account(self.cluster, self.hub_id).name
        rules = [
            ("secrets", self.name, ["get"]),
            ("secrets", self.key_secret.name, ["get", "create", "patch"]),
            ("serviceaccounts", hubs_account, ["get", "create", "patch"]),
            ("serviceaccounts/token", hubs_account, ["create"]),
        ]
        return [
            {"apiGroups": [""], "resources": [resource], "resourceNames": [name], "verbs": verbs}
            for resource, name, verbs in rules
        ]

    def _deployment(self, join: JoinSecret, image: str) -> Object:
        selector = {
            "app.kubernetes.io/name": "kubeferry-agent",
            "app.kubernetes.io/instance": self.name,
        }
        container = {
            "name": "agent",
            "image": image,
            "args": ["agent", f"--secret={self.name}"],
            "resources": {
                "requests": {"cpu": "10m", "memory": "64Mi"},
                "limits": {"memory": "256Mi"},
            },
            "securityContext": {
                "allowPrivilegeEscalation": False,
                "readOnlyRootFilesystem": True,
                "capabilities": {"drop": ["ALL"]},
            },
        }
        pod = {
            "serviceAccountName": self.name,
            "enableServiceLinks": False,
            "nodeSelector": {"kubernetes.io/os": "linux"},
            # The image names its user. OpenShift would refuse a runAsUser of ours.
            "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [container],
        }
        # A new manifest restarts the agent, which then uses the new token.
        annotations = {f"{marks.DOMAIN}/join-secret": digest(join.dump())}
        return {
            "replicas": 1,
            "strategy": {"type": "Recreate"},
            "selector": {"matchLabels": selector},
            "template": {"metadata": {"labels": selector, "annotations": annotations}, "spec": pod},
        }
