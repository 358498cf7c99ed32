"""Replaces an agent's key, the gateway password and the hub's token. Safe to repeat.

The agent enrols again with a new join token. Its old key stays valid until that moment, so no
interruption can lock it out.
"""

import time
from contextlib import suppress
from dataclasses import dataclass, replace

from kubeferry.clusters import credentials
from kubeferry.clusters.agents.manifest import AgentObjects
from kubeferry.clusters.agents.record import AgentRecord, Entry, new_join_token
from kubeferry.clusters.hub import cluster_id, read_hub
from kubeferry.clusters.identity import ensure_identity, service_account
from kubeferry.clusters.join.registration import Registration
from kubeferry.clusters.join.rotating import issued_token, repeatable
from kubeferry.clusters.join.unjoining import Wait
from kubeferry.clusters.revocation import CACHE_SECONDS, is_accepted, remove_finalizers
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.keys import Object
from kubeferry.core.secret_data import as_data
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Conflict, KubeError, NotFound, Unauthorized, Unreachable
from kubeferry.kube.kubeconfig import Kubeconfig
from kubeferry.tunnel.join_secret import ROTATION_TOKEN


def rotate_agent(registration: Registration, kubeconfig: Kubeconfig | None, wait: Wait) -> None:
    """`kubeconfig` has the user's own credentials. Unset: go through the agent."""
    name, hub_id = registration.name, read_hub(registration.hub).id
    if not AgentRecord(registration.secret or {}).is_enrolled:
        raise BadInput(
            f"the agent of {name} has not joined; `kubeferry join {name} --agent` replaces its "
            "join token"
        )
    account = service_account(name, hub_id)
    issued_token(registration, account)
    rotation = _Rotation(registration)
    member = registration.connect(kubeconfig) if kubeconfig else rotation.reach(wait)
    earlier = rotation.record()
    earlier_user = rotation.client().kubeconfig.user

    join_token, entries = new_join_token(expires=None)
    key_secret = AgentObjects(name, hub_id).key_secret
    try:
        member.patch(key_secret, {"data": as_data({ROTATION_TOKEN: join_token})})
    except NotFound:
        raise BadInput(
            f"Secret {key_secret.path} is missing on {name}; apply a new manifest from "
            f"`kubeferry join {name} --agent`, and then rotate"
        ) from None
    with repeatable():
        ensure_identity(member, hub_id)
        remove_finalizers(member, account)
        # The agent creates it again when it is asked for a token.
        member.delete_if_present(account)
        cached_until = time.monotonic() + CACHE_SECONDS
        rotation.store(entries | {Entry.NEEDS_TOKEN: "true"})
        wait(lambda: rotation.has_not_enrolled(earlier[Entry.AGENT_KEY], join_token))
        wait(lambda: rotation.still_accepts(earlier_user, cached_until))
        wait(rotation.does_not_answer)


@dataclass(frozen=True)
class _Rotation:
    """Reads the Secret at each step, because `serve` changes it meanwhile."""

    registration: Registration

    def record(self) -> AgentRecord:
        assert self.registration.cluster
        return AgentRecord(
            credentials.read_secret(self.registration.hub, self.registration.cluster)
        )

    def client(self, user: Object | None = None) -> Client:
        registration = self.registration
        stored = credentials.stored_kubeconfig(
            self.record().secret, "kubeconfig", registration.settings
        )
        timeout = registration.settings.request_timeout_seconds
        return Client(replace(stored, user=user or stored.user), registration.name, timeout)

    def store(self, entries: dict[str, str | None]) -> None:
        while True:
            with suppress(Conflict):
                self.record().update(self.registration.hub, entries)
                return

    def reach(self, wait: Wait) -> Client:
        name = self.registration.name
        try:
            cluster_id(self.client())
        except Unauthorized:
            # An earlier rotation may have been interrupted after it revoked the token.
            self.store({Entry.NEEDS_TOKEN: "true"})
            wait(self.does_not_answer)
        except Unreachable as error:
            raise KubeferryError(
                f"{error}, so nothing was changed; try again later, or revoke the agent at once "
                f"with `kubectl -n kubeferry-system delete secret {name}` on the hub, after which "
                f"{name} needs a new manifest"
            ) from None
        return self.registration.connect(self.client().kubeconfig)

    def has_not_enrolled(self, earlier_key: str, join_token: str) -> str:
        record = self.record()
        if record[Entry.AGENT_KEY] != earlier_key:
            return ""
        if record.awaits(join_token) and not record[Entry.NEEDS_TOKEN]:
            # The agent was already logging in, and had not seen the join token.
            self.store({Entry.NEEDS_TOKEN: "true"})
        return f"the agent of {self.registration.name} has not enrolled its new key"

    def still_accepts(self, earlier_user: Object, cached_until: float) -> str:
        # Also wait out the cache: a stolen token may have been cached later than the known one.
        try:
            if time.monotonic() < cached_until or is_accepted(self.client(earlier_user)):
                return f"{self.registration.name} still accepts an earlier token"
        except KubeError as error:
            return str(error)
        return ""

    def does_not_answer(self) -> str:
        try:
            cluster_id(self.client())
        except KubeError as error:
            return f"the new token does not work yet: {error}"
        return ""
