"""Keeps two hubs that have the same ID from both writing to one member.

Each hub would treat the other's copies as its own. So a Lease in the member records which hub
cluster manages that ID there.

The Lease is not renewed on a timer, because kubeferry writes nothing while idle. Instead, a second
hub annotates the Lease with a challenge, which the holder removes at its next ping. If the
challenge remains for the Lease's whole duration, the second hub takes over.
"""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from kubeferry.apis import marks
from kubeferry.apis.remotecluster import MANAGED_ELSEWHERE, Cluster
from kubeferry.clusters.hub import Hub, ensure_system_namespace, new_object
from kubeferry.core import times
from kubeferry.core.errors import KubeferryError
from kubeferry.core.hashing import digest
from kubeferry.core.keys import GVR, SYSTEM_NAMESPACE, Key, Object
from kubeferry.kube.client import Client, unchanged
from kubeferry.kube.errors import (
    Conflict,
    Forbidden,
    Invalid,
    NamespaceNotFound,
    NotFound,
    NotServed,
)

#: Annotations on the Lease: a description of its holder, and when another hub challenged it.
HOLDER, CHALLENGED_AT = f"{marks.DOMAIN}/holder", f"{marks.DOMAIN}/challenged-at"
#: With pings disabled, a member's Lease and token are still checked this often.
UNPINGED_SECONDS = 120

_LEASES = GVR("coordination.k8s.io", "v1", "leases")
#: The errors that mean that the credentials may not use a Lease.
REFUSALS = (Forbidden, Invalid, NotServed)
# Time for another worker to take over a ping if its worker dies.
_HANDOVER_SECONDS = 10
_RETRY_REFUSED_SECONDS = 3600


class ManagedElsewhere(KubeferryError):
    reason = MANAGED_ELSEWHERE

    def __init__(self, member: str, lease: Object) -> None:
        holder = marks.annotations(lease).get(HOLDER) or _holder(lease)
        super().__init__(
            f"{member} is managed by {holder}, which has this hub's ID; stop that hub, and this "
            f"one takes over after {_duration(lease)} s, or give this hub another ID"
        )


def lease_key(member: str, hub_id: str) -> Key:
    return Key(member, _LEASES, SYSTEM_NAMESPACE, f"kubeferry-{digest(hub_id)[:10]}")


def check_holder(member: Client, hub: Hub) -> Object | None:
    """Returns the Lease, or raises ManagedElsewhere if it names another hub. Writes nothing."""
    lease = _read(member, hub)
    if lease and _holder(lease) not in ("", hub.cluster_id):
        raise ManagedElsewhere(member.name, lease)
    return lease


def is_held(lease: Object, hub: Hub, cluster: Cluster) -> bool:
    """Whether the Lease is this hub's, and needs no write."""
    return _is_current(lease, hub, _answer_seconds(cluster))


def release(member: Client, hub: Hub) -> None:
    """Deletes the Lease if it names this hub."""
    lease = _read(member, hub)
    if lease and _holder(lease) == hub.cluster_id:
        with suppress(Conflict, *REFUSALS):
            member.delete(lease_key(member.name, hub.id), unchanged(lease))


@dataclass
class MemberClaim:
    """One process's cached view of one member's Lease."""

    member: Client
    hub: Hub
    #: A description of this hub, for the other hub's messages.
    name: str
    #: No other hub can take over before this time, so earlier writes skip reading the Lease.
    _valid_until: float = field(default=0, init=False)
    _refused_until: float = field(default=0, init=False)
    _guarded: tuple[Cluster, Client] | None = field(default=None, init=False)

    def guarded(self, cluster: Cluster) -> Client:
        """Returns a client whose writes raise ManagedElsewhere unless this hub may write."""
        if self._guarded is None or self._guarded[0] is not cluster:
            self._guarded = (
                cluster,
                self.member.checking_writes(partial(self._before_write, cluster)),
            )
        return self._guarded[1]

    def attend(self, cluster: Cluster, was_reachable: bool) -> None:
        """Takes, keeps or challenges the Lease. Raises ManagedElsewhere if another hub has it.

        An outage restarts the challenge, because the holder could not have responded during it.
        """
        asked_at = time.monotonic()
        lease = _read(self.member, self.hub, cluster.spec.health.timeout_seconds)
        is_ours = lease and _holder(lease) == self.hub.cluster_id
        if cluster.spec.suspend and not is_ours:
            return
        if lease and _holder(lease) and not is_ours:
            age = times.seconds_since(marks.annotations(lease).get(CHALLENGED_AT, ""))
            if age is None or not was_reachable:
                challenge = {**unchanged(lease), "annotations": {CHALLENGED_AT: times.now()}}
                with suppress(Conflict, NotFound, *REFUSALS):
                    self.member.patch(self._key, {"metadata": challenge})
                raise ManagedElsewhere(self.member.name, lease)
            if age <= _duration(lease):
                raise ManagedElsewhere(self.member.name, lease)
        self._hold(lease, _answer_seconds(cluster), asked_at)

    @property
    def _key(self) -> Key:
        return lease_key(self.member.name, self.hub.id)

    def _before_write(self, cluster: Cluster) -> None:
        if (asked_at := time.monotonic()) < self._valid_until:
            return
        lease = check_holder(self.member, self.hub)
        self._hold(lease, _duration(lease or {}) or _answer_seconds(cluster), asked_at)

    def _hold(self, lease: Object | None, seconds: int, asked_at: float) -> None:
        """Writes the Lease unless it is already ours, unchallenged and of this duration."""
        if not (lease and _is_current(lease, self.hub, seconds)):
            try:
                written = self._write(lease, seconds)
            except (Conflict, NotFound):
                # Another process wrote the Lease first. It may belong to either hub.
                check_holder(self.member, self.hub)
                return
            if not written and lease and _holder(lease) not in ("", self.hub.cluster_id):
                raise ManagedElsewhere(self.member.name, lease)
        # Trust the Lease for half its duration. The other half covers writes in flight.
        self._valid_until = asked_at + seconds / 2

    def _write(self, lease: Object | None, seconds: int) -> bool:
        """Returns False if the write is refused. The member is then used without a Lease."""
        if time.monotonic() < self._refused_until:
            return False
        spec = {"holderIdentity": self.hub.cluster_id, "leaseDurationSeconds": seconds}
        body = new_object(self._key, "Lease", spec=spec)
        body["metadata"]["annotations"] = {HOLDER: self.name}
        try:
            if lease:
                body["metadata"] |= unchanged(lease)
                self.member.update(self._key, body)
            else:
                with suppress(Forbidden):
                    ensure_system_namespace(self.member)
                self.member.create(self._key, body)
        except (NamespaceNotFound, *REFUSALS):
            self._refused_until = time.monotonic() + _RETRY_REFUSED_SECONDS
            return False
        return True


class MemberClaims:
    """One process's MemberClaim for each member. A new client gets a new MemberClaim."""

    def __init__(self, hub_client: Client) -> None:
        self._hub_client = hub_client
        self._claims: dict[str, MemberClaim] = {}

    def on(self, member: Client, hub: Hub) -> MemberClaim:
        known = self._claims.get(member.name)
        if known is None or known.member is not member or known.hub != hub:
            known = MemberClaim(member, hub, hub.describe(self._hub_client))
            self._claims[member.name] = known
        return known

    def keep_only(self, names: Iterable[str]) -> None:
        for name in set(self._claims.copy()) - set(names):
            self._claims.pop(name, None)


def _read(member: Client, hub: Hub, timeout: float | None = None) -> Object | None:
    with suppress(*REFUSALS):
        return member.get(lease_key(member.name, hub.id), timeout)
    return None


def _is_current(lease: Object, hub: Hub, seconds: int) -> bool:
    is_challenged = CHALLENGED_AT in marks.annotations(lease)
    return (_holder(lease), _duration(lease)) == (hub.cluster_id, seconds) and not is_challenged


def _holder(lease: Object) -> str:
    return str(lease.get("spec", {}).get("holderIdentity", ""))


def _duration(lease: Object) -> int:
    return int(lease.get("spec", {}).get("leaseDurationSeconds", 0))


def _answer_seconds(cluster: Cluster) -> int:
    """Returns how long this hub has to clear a challenge. One failed ping is allowed for."""
    return 2 * (cluster.spec.health.interval_seconds or UNPINGED_SECONDS) + _HANDOVER_SECONDS
