"""The Propagation and ClusterPropagation kinds."""

from dataclasses import dataclass

from marshmallow import ValidationError, fields

from kubeferry.apis.checks import CheckFootprint
from kubeferry.apis.kinds import Kind
from kubeferry.apis.manifests import ClusterManifests, Manifests, ManifestStatus
from kubeferry.apis.model import ListOf, Model, Nested, at_least_one, declare, exactly_one, one_of
from kubeferry.apis.notifications import (
    MAX_RECEIVERS,
    ClusterReceiver,
    NotificationStatus,
    Receiver,
)
from kubeferry.apis.placement import Placement
from kubeferry.apis.policy import MAX_ENTRIES, MAX_OPERATIONS, POLICY_COLUMNS, PolicyStatus
from kubeferry.apis.pruning import PrunedSpec
from kubeferry.apis.rollout import RolloutSpec, RolloutStatus
from kubeferry.apis.selectors import LabelSelector, namespace_name
from kubeferry.apis.split import Failover, Shares, Weight
from kubeferry.apis.steps import Progress
from kubeferry.apis.windows import WaitingClusters
from kubeferry.modes.propagation.types.depends_on import (
    MAX_DEPENDENCIES,
    ClusterPolicyRef,
    PolicyRef,
)
from kubeferry.modes.propagation.types.health import HealthSpec
from kubeferry.modes.propagation.types.overrides import IgnoredFields, Override
from kubeferry.modes.propagation.types.sources import (
    ClusterResource,
    Resource,
    Target,
)


@dataclass(frozen=True, kw_only=True)
class TargetNamespaces(Model):
    names: tuple[str, ...] | None = declare(
        ListOf(namespace_name(), most=5000), "Namespaces, which are created if missing.", None
    )
    selector: LabelSelector | None = declare(
        Nested(LabelSelector), "Each member's namespaces that have these labels.", None
    )

    rules = (exactly_one("names", "selector"),)


@dataclass(frozen=True, kw_only=True)
class Split(Model):
    target: Target = declare(Nested(Target), "The sources. Unset: all that can scale.", Target())
    weights: tuple[Weight, ...] = declare(
        ListOf(Nested(Weight), most=MAX_ENTRIES),
        "A cluster takes the first that fits, or is a standby. Unset: all weigh the same.",
        (),
    )
    failover: Failover | None = declare(
        Nested(Failover), "Moves the share of a cluster that is not Ready. Unset: never.", None
    )


@dataclass(frozen=True, kw_only=True)
class PropagationSpec(PrunedSpec):
    resources: tuple[Resource, ...] = declare(
        ListOf(Nested(Resource), most=MAX_ENTRIES), "The sources, in this policy's namespace.", ()
    )
    manifests: tuple[Manifests, ...] = declare(
        ListOf(Nested(Manifests), most=50), "Objects to place: stored, in Git, or in a chart.", ()
    )
    dependencies: str = declare(
        one_of("Ignore", "Follow"), "Follow also places what a workload refers to.", "Ignore"
    )
    placement: Placement = declare(Nested(Placement), "The clusters that get copies.")
    overrides: tuple[Override, ...] = declare(
        ListOf(Nested(Override), most=MAX_ENTRIES), "Patches for the copies, in order.", ()
    )
    ignore_fields: tuple[IgnoredFields, ...] = declare(
        ListOf(Nested(IgnoredFields), most=MAX_ENTRIES),
        "Fields that are set when a copy is created, and are the member's own from then on.",
        (),
    )
    conflict_policy: str = declare(
        one_of("Fail", "Adopt"), "For a same-named object that kubeferry did not make.", "Fail"
    )
    deletion_policy: str | None = declare(
        one_of("Delete", "Orphan"),
        "For a copy that is no longer wanted. "
        "Unset: Delete, but Namespaces, CRDs, volumes and PVCs are orphaned.",
        None,
    )
    immutable_policy: str = declare(
        one_of("Fail", "Recreate"), "For a change that the member refuses as immutable.", "Fail"
    )
    depends_on: tuple[PolicyRef, ...] = declare(
        ListOf(Nested(PolicyRef), most=MAX_DEPENDENCIES),
        "Policies that must be in sync and healthy on a cluster before this one changes it.",
        (),
    )
    health: HealthSpec = declare(Nested(HealthSpec), "How a copy's health is judged.", HealthSpec())
    source_status: str = declare(
        one_of("None", "Aggregate"), "Aggregate writes the copies' status onto the source.", "None"
    )
    rollout: RolloutSpec | None = declare(
        Nested(RolloutSpec), "Takes each change through stages. Unset: to all at once.", None
    )
    split: tuple[Split, ...] = declare(
        ListOf(Nested(Split), most=50), "Divides a source's replicas among the clusters.", ()
    )
    notify: tuple[Receiver, ...] = declare(
        ListOf(Nested(Receiver), most=MAX_RECEIVERS), "Who is told of failures and approvals.", ()
    )

    rules = (at_least_one("resources", "manifests"),)

    def __post_init__(self) -> None:
        # Checked here, because a CRD rule for this sum would exceed the server's CEL cost budget.
        counts = (len(each.json_patch or each.images or each.env) for each in self.overrides)
        if sum(counts) > MAX_OPERATIONS:
            message = f"must have at most {MAX_OPERATIONS} patch operations in all"
            raise ValidationError({"overrides": [message]})


@dataclass(frozen=True, kw_only=True)
class ClusterPropagationSpec(PropagationSpec):
    resources: tuple[ClusterResource, ...] = declare(
        ListOf(Nested(ClusterResource), most=MAX_ENTRIES),
        "The sources, in any namespace or cluster-scoped.",
        (),
    )
    manifests: tuple[ClusterManifests, ...] = declare(
        ListOf(Nested(ClusterManifests), most=50),
        "Objects to place: stored, in Git, or in a chart.",
        (),
    )
    notify: tuple[ClusterReceiver, ...] = declare(
        ListOf(Nested(ClusterReceiver), most=MAX_RECEIVERS),
        "Who is told of failures and approvals.",
        (),
    )
    depends_on: tuple[ClusterPolicyRef, ...] = declare(
        ListOf(Nested(ClusterPolicyRef), most=MAX_DEPENDENCIES),
        "Policies that must be in sync and healthy on a cluster before this one changes it.",
        (),
    )
    target_namespaces: TargetNamespaces | None = declare(
        Nested(TargetNamespaces), "Where the copies go. Unset: their source's namespace.", None
    )


@dataclass(frozen=True, kw_only=True)
class PropagationStatus(PolicyStatus):
    manifests: tuple[ManifestStatus, ...] = declare(
        ListOf(Nested(ManifestStatus)), "For each entry of spec.manifests, if one is fetched.", ()
    )
    values_secrets: tuple[str, ...] = declare(
        ListOf(fields.String()), "Each Secret that helm.valuesFrom has ever named.", ()
    )
    rollout: RolloutStatus | None = declare(Nested(RolloutStatus), "With spec.rollout.", None)
    check_footprint: CheckFootprint | None = declare(
        Nested(CheckFootprint), "Where checks may have Jobs and tests.", None
    )
    steps: tuple[Progress, ...] = declare(
        ListOf(Nested(Progress)), "With spec.manifests or spec.rollout: each cluster's step.", ()
    )
    waiting: tuple[WaitingClusters, ...] = declare(
        ListOf(Nested(WaitingClusters)), "Where changes wait for a window or a dependency.", ()
    )
    dependencies_met: tuple[str, ...] = declare(
        ListOf(fields.String()), "The clusters that have work left, which dependsOn allows.", ()
    )
    shares: tuple[Shares, ...] = declare(ListOf(Nested(Shares)), "For each split source.", ())
    notifications: NotificationStatus | None = declare(
        Nested(NotificationStatus), "Undelivered messages, and failing receivers.", None
    )


_COLUMNS = (("Healthy", '.status.conditions[?(@.type=="Healthy")].reason'), *POLICY_COLUMNS)
PROPAGATION = Kind(
    "Propagation",
    "Places objects of its own namespace on member clusters.",
    PropagationSpec,
    PropagationStatus,
    namespaced=True,
    columns=_COLUMNS,
)
CLUSTER_PROPAGATION = Kind(
    "ClusterPropagation",
    "Places objects of any namespace, and cluster-scoped ones, on member clusters.",
    ClusterPropagationSpec,
    PropagationStatus,
    columns=_COLUMNS,
)
