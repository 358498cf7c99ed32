"""The RBAC rules for each level of a peer's access, and how the peer finds out which it has.

Each level also grants `get` on a ServiceAccount name that does not exist, the level's `sign`. The
peer reads that name: 404 means that it has the level, and 403 that it does not. This needs one GET,
and works even for a level that covers no type yet.
"""

from collections.abc import Iterable
from enum import StrEnum

from kubeferry.core.keys import GVR, SERVICE_ACCOUNTS, Key, Object
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Forbidden

ACCOUNT = "kubeferry-peer"
#: The ConfigMap in which a peer leaves this hub a new token.
MAILBOX = "kubeferry-handover"

_READ = ["get", "list", "watch"]


class Level(StrEnum):
    INCOMING = "kubeferry-incoming"
    ENDING = "kubeferry-incoming-ends"
    OUTGOING = "kubeferry-outgoing"


def sees(peer: Client, namespace: str, sign: Level, timeout: float) -> bool:
    """Returns whether the peer grants this hub the level that `sign` stands for."""
    try:
        peer.get(Key(peer.name, SERVICE_ACCOUNTS, namespace, sign), timeout)
    except Forbidden:
        return False
    return True


def showing(sign: Level) -> list[Object]:
    """Returns the rule that lets a peer detect a level."""
    return [_rule("", SERVICE_ACCOUNTS.resource, ["get"]) | {"resourceNames": [sign]}]


def identifying() -> list[Object]:
    """Returns the rule that lets a peer read this cluster's ID."""
    return [_rule("", "namespaces", ["get"]) | {"resourceNames": ["kube-system"]}]


def renewing() -> list[Object]:
    """Returns the rules that let a peer renew its own token, and leave one for this hub."""
    return [
        _rule("", "serviceaccounts/token", ["create"]) | {"resourceNames": [ACCOUNT]},
        _rule("", "configmaps", ["patch"]) | {"resourceNames": [MAILBOX]},
    ]


def writing(types: Iterable[GVR]) -> list[Object]:
    """Returns the rules that let a peer write its copies here."""
    return _on_types(types, [*_READ, "create", "update", "patch", "delete"], with_status=True)


def withdrawing(types: Iterable[GVR]) -> list[Object]:
    """Returns the rules that let a peer delete its copies, but not create or change any."""
    return _on_types(types, [*_READ, "delete"], with_status=False)


def reporting(types: Iterable[GVR]) -> list[Object]:
    """Returns the rules that let a peer read sources and write their status."""
    return _on_types(types, _READ, with_status=True)


def types_in(role: Object, verb: str) -> set[GVR]:
    """Returns the types on which a role allows this verb. Rules name no version, so all say v1."""
    return {
        GVR(group, "v1", resource)
        for rule in role.get("rules") or ()
        if verb in rule["verbs"]
        for group in rule.get("apiGroups", ())
        for resource in rule.get("resources", ())
    }


def _on_types(types: Iterable[GVR], verbs: list[str], with_status: bool) -> list[Object]:
    rules = []
    for group, resource in sorted({(gvr.group, gvr.resource) for gvr in types}):
        rules.append(_rule(group, resource, verbs))
        if with_status:
            rules.append(_rule(group, f"{resource}/status", ["get", "update", "patch"]))
    return rules


def _rule(group: str, resource: str, verbs: list[str]) -> Object:
    return {"apiGroups": [group], "resources": [resource], "verbs": verbs}
