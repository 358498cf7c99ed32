"""A peer's namespace, ServiceAccount and roles on this hub."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial

from kubeferry.apis import marks
from kubeferry.apis.peering import may_cross_to_peer, peer_namespace
from kubeferry.apis.policy import Policy
from kubeferry.apis.selectors import Scope
from kubeferry.clusters.identity import RBAC
from kubeferry.clusters.peering import levels
from kubeferry.clusters.peering.levels import Level
from kubeferry.clusters.peering.rbac import ENDING_SINCE, grant, keep
from kubeferry.core import times
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.keys import (
    CONFIGMAPS,
    CRDS,
    GVR,
    HUB,
    NAMESPACES,
    SERVICE_ACCOUNTS,
    Key,
    Object,
)
from kubeferry.kube.client import Client
from kubeferry.kube.errors import NamespaceTerminating, NotServed

#: How long permissions remain after a direction is disabled, so that copies can be pruned. The time
#: is limited because pruning may never finish.
WITHDRAWAL_GRACE = timedelta(seconds=60)

#: On a peer's namespace: since when workers must not recreate its ServiceAccount.
_LOCKED_SINCE = f"{marks.DOMAIN}/locked-since"
#: A lock expires, because the command that set it may have been interrupted.
_LOCK_SECONDS = 60

_BASIC, _INCOMING, _OUTGOING = "kubeferry-basic", "kubeferry-incoming", "kubeferry-outgoing"


def exchanged_types(
    hub: Client, policies: Iterable[Policy], name: str, labels: dict[str, str]
) -> set[GVR]:
    """Returns the types that Replications may exchange with this peer."""
    types: set[GVR] = set()
    for policy in policies:
        if policy.kind.peer_types and not policy.terminating:
            with suppress(BadInput):
                listed = policy.kind.peer_types(policy.obj["spec"], name, labels)
                types.update(filter(may_cross_to_peer, listed))
    # Allow only core types and CRDs. A group's name does not tell a custom resource from a built-in
    # or aggregated API, such as RBAC.
    return {gvr for gvr in types if not gvr.group or hub.get(Key(HUB, CRDS, "", gvr.type))}


class PeerAccess:
    def __init__(self, hub: Client, peer: str) -> None:
        self._hub = hub
        self.namespace = Key(HUB, NAMESPACES, "", peer_namespace(peer))
        self.account = Key(HUB, SERVICE_ACCOUNTS, self.namespace.name, levels.ACCOUNT)
        self._cluster_role = Key(HUB, GVR(RBAC, "v1", "clusterroles"), "", self.namespace.name)
        self._grant = partial(grant, hub, self.account)

    def ensure_identity(self) -> None:
        namespace = keep(self._hub, self.namespace, "Namespace", {})
        if marks.is_terminating(namespace):
            raise NamespaceTerminating(f"namespace {self.namespace.name} is still being deleted")
        if not _is_locked(namespace):
            keep(self._hub, self.account, "ServiceAccount", {})
        keep(self._hub, Key(HUB, CONFIGMAPS, self.namespace.name, levels.MAILBOX), "ConfigMap", {})
        self._grant(self._cluster_role, levels.identifying())
        self._grant(self._role(_BASIC), levels.renewing())

    def lock(self) -> None:
        """Temporarily stops workers from recreating the ServiceAccount."""
        self._hub.patch(self.namespace, {"metadata": {"annotations": {_LOCKED_SINCE: _now()}}})

    def unlock(self) -> None:
        """Removes the lock, and restores the ServiceAccount and its basic roles."""
        namespace = self._hub.get(self.namespace)
        if namespace and _LOCKED_SINCE in marks.annotations(namespace):
            self._hub.patch(self.namespace, {"metadata": {"annotations": {_LOCKED_SINCE: None}}})
        self.ensure_identity()

    def set_outgoing(self, types: Collection[GVR], widen: bool = True) -> None:
        """Lets the peer read these types and write their status.

        With `widen` false, permissions can only be removed.
        """
        key = self._role(_OUTGOING)
        role = None if widen else self._hub.get(key)
        if widen or role:
            kept = _among(types, role, "list") if role else types
            self._grant(key, levels.showing(Level.OUTGOING) + levels.reporting(kept))

    def end_outgoing(self, types: Collection[GVR], withdrawing: bool) -> bool:
        """Ends the outgoing direction, after a grace period if this hub is `withdrawing` copies.

        Returns whether the grace period is still running.
        """
        key = self._role(_OUTGOING)
        role = self._hub.get(key) if withdrawing else None
        since = _within_grace(role) if role else None
        if role and since:
            rules = levels.showing(Level.OUTGOING) + levels.reporting(_among(types, role, "list"))
            self._grant(key, rules, since)
        else:
            self._grant(key, [])
        return bool(since)

    def set_incoming(self, types: Collection[GVR] | None, widen: bool = True) -> bool:
        """Lets the peer write these types, or ends the incoming direction if `types` is None.

        With `widen` false, permissions can only be removed. Returns whether the peer is still in
        its grace period for pruning its copies of types that it may no longer write.
        """
        key = self._role(_INCOMING)
        role = self._hub.get(key) or {"metadata": {}}
        if types is not None and not widen:
            is_open = levels.showing(Level.INCOMING)[0] in (role.get("rules") or ())
            types = _among(types, role, "create") if is_open else None
        since, in_grace = self._types_in_grace(role, types or ())
        rules = levels.withdrawing(in_grace)
        if types is not None:
            rules += levels.showing(Level.INCOMING) + levels.writing(types)
        elif in_grace:
            rules += levels.showing(Level.ENDING)
        self._grant(key, rules, since if in_grace else None)
        return bool(in_grace)

    def revoke(self) -> None:
        """Deletes the peer's roles and ServiceAccount. The namespace and its objects are kept."""
        for role in (*map(self._role, (_INCOMING, _OUTGOING, _BASIC)), self._cluster_role):
            self._grant(role, [])
        self._hub.delete_if_present(self.account)

    def _types_in_grace(self, role: Object, types: Collection[GVR]) -> tuple[str | None, list[GVR]]:
        """Returns when the grace period began, and the dropped types that still have copies."""
        current = {gvr.type for gvr in types}
        earlier = filter(may_cross_to_peer, levels.types_in(role, "delete"))
        dropped = [gvr for gvr in earlier if gvr.type not in current and self._has_copies(gvr)]
        since = _now() if _among(dropped, role, "create") else _within_grace(role)
        return since, dropped if since else []

    def _has_copies(self, gvr: GVR) -> bool:
        try:
            served = self._hub.discovery.any_version(gvr).gvr
            found = self._hub.list(Scope(HUB, served, self.namespace.name))
            living = (obj for obj in found if not marks.is_terminating(obj))
            return any(marks.HUB_LABEL in marks.labels(obj) for obj in living)
        except KubeferryError as error:
            # Assume that there are copies, and do not raise: a type that cannot be listed must not
            # prevent the peer's right to write from ending.
            return not isinstance(error, NotServed)

    def _role(self, name: str) -> Key:
        return Key(HUB, GVR(RBAC, "v1", "roles"), self.namespace.name, name)


def _among(types: Iterable[GVR], role: Object, verb: str) -> list[GVR]:
    """Returns those of `types` on which the role already allows `verb`."""
    allowed = {gvr.type for gvr in levels.types_in(role, verb)}
    return [gvr for gvr in types if gvr.type in allowed]


def _is_locked(namespace: Object) -> bool:
    seconds = times.seconds_since(marks.annotations(namespace).get(_LOCKED_SINCE, ""))
    # The time may be in the future, because it comes from the clock of the user's machine.
    return seconds is not None and abs(seconds) < _LOCK_SECONDS


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _within_grace(role: Object) -> str | None:
    """Returns when the role's grace period began (now, if it has not), or None if it is over."""
    since = marks.annotations(role).get(ENDING_SINCE) or _now()
    seconds = times.seconds_since(since)
    return since if seconds is not None and seconds < WITHDRAWAL_GRACE.total_seconds() else None
