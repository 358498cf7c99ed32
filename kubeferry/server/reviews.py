"""The questions that the hub answers about users."""

from dataclasses import dataclass
from typing import Self

from kubeferry.core.keys import GVR, HUB, SYSTEM_NAMESPACE, Key, Object
from kubeferry.kube.client import Client
from kubeferry.server.callers import Right

_AUTHENTICATION, _AUTHORIZATION = "authentication.k8s.io", "authorization.k8s.io"


@dataclass(frozen=True)
class User:
    name: str
    groups: tuple[str, ...] = ()
    uid: str = ""
    #: An authorizer may need these, such as for a token's scopes.
    extra: tuple[tuple[str, tuple[str, ...]], ...] = ()

    @classmethod
    def of(cls, info: Object) -> Self:
        extra = sorted((name, tuple(values)) for name, values in (info.get("extra") or {}).items())
        groups = tuple(info.get("groups") or ())
        return cls(info["username"], groups, info.get("uid", ""), tuple(extra))


def review_token(hub: Client, token: str) -> User | None:
    status = _review(hub, _AUTHENTICATION, "TokenReview", {"token": token})
    return User.of(status["user"]) if status.get("authenticated") else None


def review_access(hub: Client, user: User, right: Right) -> bool:
    return _allows(hub, user, _attributes(right))


def review_node_proxy(cluster: Client, user: User, verb: str, node: str) -> bool:
    """Asks what a kubelet asks about its caller. An empty `node` stands for all Nodes."""
    attributes = {"version": "v1", "resource": "nodes", "subresource": "proxy", "name": node}
    return _allows(cluster, user, {"resourceAttributes": attributes | {"verb": verb}})


def review_self(hub: Client) -> User:
    return User.of(_review(hub, _AUTHENTICATION, "SelfSubjectReview", None)["userInfo"])


def review_own_access(hub: Client, right: Right) -> bool:
    status = _review(hub, _AUTHORIZATION, "SelfSubjectAccessReview", _attributes(right))
    return bool(status.get("allowed"))


def has_webhook_authorizer(hub: Client) -> bool:
    """A webhook cannot list its rules, so the hub then calls any list of rules incomplete."""
    spec = {"namespace": SYSTEM_NAMESPACE}
    return bool(_review(hub, _AUTHORIZATION, "SelfSubjectRulesReview", spec).get("incomplete"))


def _allows(cluster: Client, user: User, attributes: Object) -> bool:
    subject = {"user": user.name, "groups": user.groups, "uid": user.uid, "extra": dict(user.extra)}
    status = _review(cluster, _AUTHORIZATION, "SubjectAccessReview", subject | attributes)
    return bool(status.get("allowed"))


def _attributes(right: Right) -> Object:
    gvr = right.gvr
    attributes = {"group": gvr.group, "version": gvr.version, "resource": gvr.resource}
    attributes |= {"verb": str(right.verb), "namespace": right.namespace, "name": right.name}
    return {"resourceAttributes": attributes}


def _review(hub: Client, group: str, kind: str, spec: Object | None) -> Object:
    gvr = GVR(group, "v1", f"{kind.lower()}s")
    body = {"apiVersion": gvr.api_version, "kind": kind, **({"spec": spec} if spec else {})}
    return hub.create(Key(HUB, gvr, "", ""), body).get("status") or {}
