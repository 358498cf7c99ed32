"""The hub's side of an agent's login. `tunnel/login.py` describes the messages."""

import asyncio
import hmac
import logging
import secrets
from dataclasses import dataclass, field

from kubeferry.apis.settings import Settings
from kubeferry.clusters import credentials
from kubeferry.clusters.agents.record import AgentRecord, Entry, version_fault
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import Object
from kubeferry.kube.client import Client
from kubeferry.kube.errors import KubeError
from kubeferry.server.gateway.agent_cache import AgentCache
from kubeferry.server.gateway.enrolment import UnknownAgent, VerifiedAgent, verify
from kubeferry.tunnel import login
from kubeferry.tunnel.login import Credentials, Hello, LoginRefused
from kubeferry.tunnel.messages import Messages

log = logging.getLogger(__name__)

_REVOCATION_SECONDS = 0.5
_CACHE_POLL_SECONDS = 0.02
#: The most logins that write to the hub at once.
_WRITERS = 4


@dataclass(frozen=True, eq=False)
class Admitted:
    cluster: str
    public_key: str
    #: Set once the connection must close, so that the agent has to log in again.
    revoked: asyncio.Event = field(default_factory=asyncio.Event)


class Admission:
    def __init__(self, hub: Client, settings: Settings) -> None:
        self._hub, self._settings = hub, settings
        self._cache = AgentCache(hub)
        self._admitted: set[Admitted] = set()
        self._writers = asyncio.Semaphore(_WRITERS)
        #: Stands in for the key of an unknown cluster, whose refusal then takes as long.
        self._decoy_key = login.new_hub_key()

    def start(self) -> None:
        self._cache.start()
        self._revoking = asyncio.create_task(self._revoke_outdated())

    def stop(self) -> None:
        self._revoking.cancel()
        self._cache.stop()

    @property
    def has_agents(self) -> bool:
        return bool(self._cache.records())

    async def admit(self, messages: Messages) -> Admitted:
        """The caller must limit the time that this takes."""
        try:
            admitted = await self._log_in(messages)
        except (LoginRefused, BadInput) as error:
            await messages.send({"refused": str(error)})
            raise
        except KubeError:
            # The error may describe the hub, so it is only for the hub's log.
            await messages.send({"refused": "the hub could not record the login"})
            raise
        await messages.send({"accepted": admitted.public_key})
        self._admitted.add(admitted)
        return admitted

    def release(self, admitted: Admitted) -> None:
        self._admitted.discard(admitted)

    def accepts(self, cluster: str, password: str) -> bool:
        """Whether this password gives the use of the cluster's tunnel."""
        record = self._cache.records().get(cluster)
        expected = record[Entry.GATEWAY_PASSWORD] if record else ""
        given = password.encode(errors="replace")
        return bool(expected) and hmac.compare_digest(expected.encode(), given)

    async def _log_in(self, messages: Messages) -> Admitted:
        while not self._cache.has_listed:
            await asyncio.sleep(_CACHE_POLL_SECONDS)
        nonce = secrets.token_urlsafe()
        await messages.send({"nonce": nonce})
        agent, hello = self._identify(await messages.receive(), nonce)
        record, entries = agent.record, _changed_versions(agent.record, hello)
        if fault := version_fault(record.name, hello.version, hello.protocol):
            await self._store(record, entries)
            raise LoginRefused(fault[1])
        annotations = {}
        if agent.needs_credentials:
            given = await self._ask_for_credentials(messages, record, hello)
            entries |= agent.entries_for(given, self._settings)
            lifetime = min(given.token_seconds, self._settings.token_seconds)
            annotations[credentials.RENEW_AFTER] = credentials.renewal_time(lifetime)
        await self._store(record, entries, annotations=annotations)
        if agent.is_enrolling:
            log.info("the agent of %s has enrolled", record.name)
        return Admitted(record.name, agent.public_key)

    def _identify(self, message: Object, nonce: str) -> tuple[VerifiedAgent, Hello]:
        record = self._cache.records().get(str(message.get("cluster")))
        hub_key = record[Entry.HUB_KEY] if record else self._decoy_key
        try:
            hello = login.decrypt(Hello, message.get("encrypted"), hub_key, nonce)
        except BadInput:
            raise UnknownAgent from None
        assert record
        return verify(record, hello, nonce), hello

    async def _ask_for_credentials(
        self, messages: Messages, record: AgentRecord, hello: Hello
    ) -> Credentials:
        await messages.send({"tokenSeconds": self._settings.token_seconds})
        encrypted = (await messages.receive()).get("encrypted")
        given = login.decrypt(Credentials, encrypted, record[Entry.HUB_KEY], hello.session)
        is_new = given.cluster_id != record[Entry.CLUSTER_ID]
        if is_new and self._cache.names_of(given.cluster_id) - {record.name}:
            raise LoginRefused("its cluster is already joined under another name; unjoin that")
        return given

    async def _store(
        self, record: AgentRecord, entries: dict[str, str | None], **metadata: object
    ) -> None:
        """Returns once the cache has the change, which would otherwise look like a revocation."""
        if not entries:
            return
        async with self._writers:
            stored = await asyncio.to_thread(record.update, self._hub, entries, **metadata)
        is_changed = _version(stored) != _version(record)
        while is_changed and self._cache.records().get(record.name) is record:
            await asyncio.sleep(_CACHE_POLL_SECONDS)

    async def _revoke_outdated(self) -> None:
        while True:
            await asyncio.sleep(_REVOCATION_SECONDS)
            records = self._cache.records()
            for each in self._admitted:
                record = records.get(each.cluster)
                is_enrolled = record and record[Entry.AGENT_KEY] == each.public_key
                if not (record and is_enrolled) or record[Entry.NEEDS_TOKEN]:
                    each.revoked.set()


def _changed_versions(record: AgentRecord, hello: Hello) -> dict[str, str | None]:
    said = {Entry.AGENT_VERSION: hello.version, Entry.AGENT_PROTOCOL: str(hello.protocol)}
    return {entry: value for entry, value in said.items() if record[entry] != value}


def _version(record: AgentRecord) -> str:
    return str(record.secret["metadata"]["resourceVersion"])
