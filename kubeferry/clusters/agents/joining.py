"""Registers a cluster that will connect through an agent, and makes its manifest."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from urllib.parse import urlsplit

from kubeferry.apis import marks
from kubeferry.apis.remotecluster import AGENT_PINGS, Pings
from kubeferry.clusters import credentials
from kubeferry.clusters.advertisement import Advertisement
from kubeferry.clusters.agents.manifest import AgentObjects
from kubeferry.clusters.agents.record import AgentRecord, Entry, new_join_token
from kubeferry.clusters.hub import new_object, read_hub
from kubeferry.clusters.identity import service_account
from kubeferry.clusters.join.registration import Registration
from kubeferry.core import times
from kubeferry.core.addresses import is_loopback, is_safe_for_credentials
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import Object
from kubeferry.kube.errors import Conflict
from kubeferry.tunnel import login
from kubeferry.tunnel.join_secret import JoinSecret


@dataclass(frozen=True)
class AgentRequest:
    role: str
    labels: Mapping[str, str]
    join_token_seconds: int
    #: Empty means the setting, or else the image that the hub advertises.
    image: str = ""


@dataclass(frozen=True)
class AgentManifest:
    objects: list[Object] = field(repr=False)
    expires: str
    warnings: list[str]


def join_with_agent(registration: Registration, request: AgentRequest) -> AgentManifest:
    """Whatever reaches the cluster today keeps working until the new join token is used."""
    hub_id, name = read_hub(registration.hub).id, registration.name
    server = _server(registration)
    settings = registration.settings
    named_image = request.image or settings.agent_image or server.agent_image
    image = named_image or f"kubeferry:{version('kubeferry')}"
    if not re.fullmatch(r"[!-~]+", image):
        raise BadInput(f"{image!r} is not the name of an image")
    spec: Object = {"role": request.role, "connection": "Agent"}
    registration.check("", request.role, request.labels)
    registration.check_schema(spec)

    expires = times.now(request.join_token_seconds)
    token, entries = new_join_token(expires)
    record = _store(registration, entries)
    if registration.cluster is None or registration.cluster.spec.health == Pings():
        spec["health"] = AGENT_PINGS.dump()
    registration.register(spec, request.labels)

    join = JoinSecret(
        cluster=name,
        url=server.url,
        ca=server.ca,
        hub_key=login.hub_public_key(record[Entry.HUB_KEY]),
        join_token=token,
        service_account=service_account(name, hub_id).name,
    )
    warnings = []
    if is_loopback(urlsplit(server.url).hostname or ""):
        warnings.append(
            f"an agent in a Pod cannot reach {server.url}, so this manifest is only for trials; "
            "give `serve` a KUBEFERRY_SERVER_URL that the cluster can reach"
        )
    if settings.server_url and settings.own_server_url != server.url:
        warnings.append(
            f"the manifest has {server.url}, which the hub advertises; only the "
            "KUBEFERRY_SERVER_URL of `serve` changes that"
        )
    if not named_image:
        warnings.append(f"the hub advertises no image, so the manifest has {image}; see --image")
    return AgentManifest(AgentObjects(name, hub_id).manifest(join, image), expires, warnings)


def _server(registration: Registration) -> Advertisement:
    advertised = Advertisement.read(registration.hub)
    if advertised is None:
        raise BadInput(
            "an agent connects to `serve`, and the hub advertises none; start `kubeferry serve` "
            "with a KUBEFERRY_SERVER_URL that the cluster can reach"
        )
    if not is_safe_for_credentials(advertised.url):
        raise BadInput("the hub advertises a URL that is neither https:// nor on loopback")
    return advertised


def _store(registration: Registration, entries: dict[str, str | None]) -> AgentRecord:
    hub, key, cluster = registration.hub, registration.own_secret, registration.cluster
    if cluster and cluster.secret_key != key:
        # The RemoteCluster is about to name the new Secret. Until the agent joins, it needs these.
        with suppress(BadInput):
            entries = entries | {
                "kubeconfig": credentials.as_text(registration.stored_kubeconfig())
            }
    blank, labels = new_object(key, "Secret"), {marks.AGENT_CREDENTIALS_LABEL: "true"}
    blank["metadata"] |= {"annotations": {credentials.JOINED_FROM: ""}, "labels": labels}
    while True:
        # `serve` or a worker may write the Secret at the same moment.
        with suppress(Conflict):
            record = AgentRecord(hub.get(key) or hub.create(key, blank))
            entries[Entry.HUB_KEY] = record[Entry.HUB_KEY] or login.new_hub_key()
            return record.update(hub, entries, labels=labels)
