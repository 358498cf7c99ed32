"""The RemoteCluster kind."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property

from marshmallow import fields

from kubeferry.apis import marks
from kubeferry.apis.kinds import Kind, Spec, Status, ready_condition
from kubeferry.apis.model import ListOf, Model, Nested, declare, integer, one_of, text
from kubeferry.apis.peering import Directions, PeeringStatus
from kubeferry.apis.settings import Settings
from kubeferry.apis.windows import Window, window_list
from kubeferry.core.hashing import digest
from kubeferry.core.keys import DNS_NAME, HUB, SECRETS, SYSTEM_NAMESPACE, Key, Object

#: The reason while another hub with this hub's ID manages the cluster.
MANAGED_ELSEWHERE = "ManagedByAnotherHub"


@dataclass(frozen=True, kw_only=True)
class SecretRef(Model):
    name: str = declare(text(DNS_NAME, "a Secret's name"), f"A Secret in {SYSTEM_NAMESPACE}.")
    key: str = declare(fields.String(), "The entry that holds the kubeconfig.", "kubeconfig")


@dataclass(frozen=True, kw_only=True)
class Pings(Model):
    interval_seconds: int = declare(integer(), "Time between pings. 0: no pings.", 10)
    timeout_seconds: int = declare(integer(1), "How long a ping may take.", 3)
    failure_threshold: int = declare(integer(1), "Failed pings in a row until not Ready.", 3)


#: What `join --agent` sets. The tunnel's own keepalive finds a dead link, at far less cost.
AGENT_PINGS = Pings(interval_seconds=300, timeout_seconds=10)


@dataclass(frozen=True, kw_only=True)
class RemoteClusterSpec(Spec):
    secret_ref: SecretRef = declare(Nested(SecretRef), "The cluster's credentials.")
    role: str = declare(
        one_of("Member", "Peer", "Tenant"),
        "Any policy may send to a Member; only a Replication to a Peer; only a Tenant to its own.",
        "Member",
    )
    connection: str = declare(
        one_of("Direct", "Agent"),
        "Direct: the hub connects to the API server. Agent: an agent there connects to the hub.",
        "Direct",
    )
    allowed_namespaces: tuple[str, ...] | None = declare(
        ListOf(text("[-a-z0-9*?]+", "a namespace name, or a glob such as team-*")),
        "Whose namespaced policies may send to it: names, or globs with * and ?. Unset: `*`. "
        f"No glob matches kube-* or {SYSTEM_NAMESPACE}.",
        None,
    )
    deletion_policy: str = declare(
        one_of("Orphan", "Delete"),
        "Whether deleting this object leaves the copies as they are, or prunes them.",
        "Orphan",
    )
    scheduling: str = declare(
        one_of("Open", "Cordoned", "Drained"),
        "Cordoned: its shares of split replicas do not grow. Drained: they move away.",
        "Open",
    )
    windows: tuple[Window, ...] = declare(
        window_list(), "When Propagations may send it new content, and prune. Unset: always.", ()
    )
    health: Pings = declare(Nested(Pings), "How the cluster is pinged.", Pings())
    peering: Directions = declare(Nested(Directions), "For role Peer.", Directions())


@dataclass(frozen=True, kw_only=True)
class OwnerlessCount(Model):
    name: str = declare(fields.String(), "The policy that their ownership annotation names.")
    copies: int = declare(integer(), "How many there are.")


@dataclass(frozen=True, kw_only=True)
class Ownerless(Model):
    copies: int = declare(integer(), "How many there are in all.", 0)
    policies: tuple[OwnerlessCount, ...] = declare(
        ListOf(Nested(OwnerlessCount)), "The 100 policies with the most.", ()
    )
    types: tuple[str, ...] = declare(ListOf(fields.String()), "Their GVRs.", ())


@dataclass(frozen=True, kw_only=True)
class AgentStatus(Model):
    version: str = declare(fields.String(), "Its release of kubeferry.", "")
    protocol: int = declare(integer(), "The version of the protocol that it speaks.", 0)
    disconnected_since: str = declare(
        fields.String(), "When the hub found it disconnected. Unset while it is connected.", ""
    )


@dataclass(frozen=True, kw_only=True)
class RemoteClusterStatus(Status):
    cluster_id: str = declare(
        fields.String(data_key="clusterID"), "The UID of its kube-system namespace.", ""
    )
    version: str = declare(fields.String(), "Its Kubernetes version.", "")
    peering: PeeringStatus | None = declare(Nested(PeeringStatus), "For role Peer.", None)
    agent: AgentStatus | None = declare(
        Nested(AgentStatus), "For connection Agent, once the agent has logged in.", None
    )
    ownerless: Ownerless | None = declare(
        Nested(Ownerless), "The ownerless copies at the last search. Unset: not searched yet.", None
    )


REMOTE_CLUSTER = Kind(
    "RemoteCluster",
    "A cluster that this hub can reach.",
    RemoteClusterSpec,
    RemoteClusterStatus,
    columns=(
        ("Role", ".spec.role"),
        ("Version", ".status.version"),
        ("Peering", ".status.peering.phase"),
    ),
    reserved_name=HUB,
)


@dataclass(frozen=True)
class Cluster:
    """A RemoteCluster object, as read from the hub."""

    obj: Object = field(repr=False)

    @cached_property
    def spec(self) -> RemoteClusterSpec:
        return RemoteClusterSpec.load(self.obj["spec"], "spec")

    @cached_property
    def name(self) -> str:
        return str(self.obj["metadata"]["name"])

    @property
    def key(self) -> Key:
        return REMOTE_CLUSTER.key(self.name)

    @cached_property
    def secret_key(self) -> Key:
        return Key(HUB, SECRETS, SYSTEM_NAMESPACE, self.spec.secret_ref.name)

    @property
    def labels(self) -> dict[str, str]:
        return marks.labels(self.obj)

    @property
    def annotations(self) -> dict[str, str]:
        return marks.annotations(self.obj)

    @cached_property
    def id(self) -> str:
        """The UID of its kube-system. Empty until a ping has shown that it is not a duplicate."""
        return str(self.obj.get("status", {}).get("clusterID", ""))

    @cached_property
    def short_id(self) -> str:
        """Enough of the ID to tell it from another cluster that has had its name."""
        return self.id[:8]

    def differs_from(self, cluster_id: str) -> bool:
        """Whether that is another cluster's ID or short ID. False if either ID is not known."""
        return bool(self.id and cluster_id) and cluster_id not in (self.id, self.short_id)

    @property
    def version(self) -> str:
        """Its Kubernetes version at the last ping, or ""."""
        return str(self.obj.get("status", {}).get("version", ""))

    @cached_property
    def is_ready(self) -> bool:
        """Whether the last ping succeeded, even if the spec has been edited since."""
        return ready_condition(self.obj).get("status") == "True"

    @property
    def is_pinged_by_watch(self) -> bool:
        """Whether a `watch` process pings it.

        Workers ping peers, and clusters that are not Ready.
        """
        return self.is_ready and bool(self.spec.health.interval_seconds) and not self.is_peer

    @property
    def managed_elsewhere(self) -> str:
        """The message that names another hub as this cluster's manager, or "" if there is none."""
        condition = ready_condition(self.obj)
        return str(condition["message"]) if condition.get("reason") == MANAGED_ELSEWHERE else ""

    @property
    def ownerless(self) -> Object:
        """What the last search for ownerless copies found. Empty if there has been none."""
        return dict(self.obj.get("status", {}).get("ownerless", {}))

    @property
    def leaving(self) -> bool:
        """Whether the RemoteCluster is being deleted, and its copies must be pruned first."""
        return marks.is_terminating(self.obj) and self.spec.deletion_policy == "Delete"

    @property
    def abandoned(self) -> bool:
        """Whether the RemoteCluster is being deleted, and its copies are orphaned."""
        return marks.is_terminating(self.obj) and not self.leaving

    @property
    def is_peer(self) -> bool:
        return self.spec.role == "Peer"

    @property
    def has_agent(self) -> bool:
        return self.spec.connection == "Agent"

    @cached_property
    def agent(self) -> AgentStatus:
        return AgentStatus.load(self.obj.get("status", {}).get("agent", {}), "status.agent")

    @cached_property
    def peering(self) -> PeeringStatus:
        return PeeringStatus.load(self.obj.get("status", {}).get("peering", {}), "status.peering")

    @property
    def plan_inputs(self) -> list[object]:
        """Everything about the cluster that a plan may depend on, apart from its spec."""
        peering = [self.peering.remote_namespace, self.peering.remote_incoming]
        return [self.name, self.id, self.labels, self.annotations, peering]

    @cached_property
    def digest(self) -> str:
        """A hash of the cluster's fields that policies or other processes depend on."""
        health = [self.is_ready, self.managed_elsewhere]
        uid = self.obj["metadata"].get("uid")
        return digest([uid, self.obj["spec"], self.plan_inputs, self.leaving, health, self.version])

    def sends(self, settings: Settings) -> bool:
        """Returns whether this hub has enabled sending to the peer."""
        return self._is_enabled(self.spec.peering.outgoing, settings)

    def accepts(self, settings: Settings) -> bool:
        """Returns whether this hub has enabled receiving from the peer."""
        return self._is_enabled(self.spec.peering.incoming, settings)

    def _is_enabled(self, direction: str, settings: Settings) -> bool:
        enabled = settings.auto_peering if direction == "Auto" else direction == "Enabled"
        return enabled and not self.leaving

    def allows(self, namespace: str) -> bool:
        """Returns whether a namespaced policy in `namespace` may send to this cluster."""
        allowed = self.spec.allowed_namespaces
        if namespace.startswith("kube-") or namespace == SYSTEM_NAMESPACE:
            return namespace in (allowed or ())
        return allowed is None or any(fnmatchcase(namespace, each) for each in allowed)
