"""Checks a policy's spec against the hub, and collects what is wrong with it."""

from collections.abc import Callable, Sized
from dataclasses import dataclass

from kubeferry.apis.placement import Placement
from kubeferry.apis.policy import Policy, SpecModel
from kubeferry.apis.pruning import PrunedSpec, Pruning
from kubeferry.apis.remotecluster import Cluster
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.hashing import digest
from kubeferry.core.keys import ResourceType
from kubeferry.sdk.context import Read, SyncerContext
from kubeferry.sdk.desired import Skip


@dataclass(frozen=True)
class Problem:
    """A reason why the policy is invalid. An invalid policy does not prune its copies."""

    reason: str
    message: str
    #: The problem may end without a change to any policy or cluster, as when a CRD is installed.
    transient: bool = False


@dataclass(frozen=True)
class Selector:
    """A part of a policy's spec that should match something.

    If an edit adds a selector that matches nothing, that is treated as a typo: no copy is pruned.
    """

    #: A digest of the selector. It does not depend on the selector's place in the spec.
    id: str
    #: Names the field, and says that it matches nothing.
    message: str
    matches: Callable[[Read], bool]


class Checks:
    def __init__(self, policy: Policy, context: SyncerContext) -> None:
        self.policy = policy
        self.context = context
        self.problems: list[Problem] = []
        self.warnings: list[str] = []
        self.selectors: list[Selector] = []
        #: API groups whose discovery failed. The policy may select objects in these groups that
        #: `sources` does not list.
        self.unresolved: set[str] = set()
        #: Guards for the copies that a change of policy, labels or placement leaves unwanted.
        self.pruning = Pruning()

    def add_problem(self, reason: str, message: str, transient: bool = False) -> None:
        self.problems.append(Problem(reason, message, transient))

    def read_spec(self, model: type[SpecModel]) -> SpecModel | None:
        """Returns the parsed spec. If it is invalid, records a problem and returns None."""
        try:
            spec = self.policy.spec(model)
        except BadInput as error:
            self.add_problem("InvalidSpec", str(error))
            return None
        if isinstance(spec, PrunedSpec):
            self.pruning = spec.pruning.with_defaults(self.context.settings)
        return spec

    def members(self, field: str, placement: Placement) -> dict[str, Cluster]:
        """Returns the members that a placement chooses and that this policy may send to."""
        placed = {}
        self.check_names(field, placement)
        for cluster in self.context.select(placement):
            if not (skip := self.why_not_member(cluster)):
                placed[cluster.name] = cluster
            elif cluster.leaving:
                continue
            elif placement.clusters is not None:
                self.add_problem(skip.reason, f"{field}.clusters: {skip.message}")
            elif cluster.spec.role == "Member":
                self.warnings.append(f"{field}.clusterSelector: {skip.message}")
        self.add_cluster_selector(field, placement, placed)
        return placed

    def why_not_member(self, cluster: Cluster) -> Skip | None:
        name, namespace = cluster.name, self.policy.key.namespace
        if cluster.leaving:
            return Skip("ClusterLeaving", "it is being unjoined", name)
        if cluster.spec.role != "Member":
            return Skip("NotAMember", f"{name} is a {cluster.spec.role}, not a Member", name)
        if namespace and not cluster.allows(namespace):
            message = f"the allowedNamespaces of {name} do not include {namespace}"
            return Skip("NamespaceNotAllowed", message, name)
        return None

    def look_up(
        self, field: str, api_version: str, kind: str = "", resource: str = ""
    ) -> ResourceType | None:
        """Returns a hub type that can be copied, or records a problem and returns None."""
        try:
            found = self.context.find_type(
                api_version, lambda each: each.kind == kind or each.gvr.resource == resource
            )
        except KubeferryError as error:
            message = f"{field}: cannot look up {api_version}: {error}"
            self.add_problem("DiscoveryFailed", message, transient=True)
            self.unresolved.add(api_version.rpartition("/")[0])
            return None
        if found is None:
            named = f"kind {kind}" if kind else f"resource {resource}"
            message = f"{field}: the hub has no {named} in {api_version}"
            self.add_problem("UnknownKind", message, transient=True)
        elif not found.watchable or self.context.is_own_kind(found.gvr):
            self.add_problem("KindNotAllowed", f"{field}: {found.kind} cannot be copied")
        else:
            return found
        return None

    def add_selector(self, value: object, message: str, matches: Callable[[Read], bool]) -> None:
        """Declares a selector of sources or clusters. Read the spec first."""
        always = self.pruning.allow_empty
        self.selectors.append(
            Selector(digest(value), message, lambda read: always or matches(read))
        )

    def add_cluster_selector(self, field: str, placement: Placement, chosen: Sized) -> None:
        """Declares the placement's clusterSelector, if any. `chosen` is what it matched."""
        if selector := placement.cluster_selector:
            message = f"{field}.clusterSelector ({selector}) matches no cluster"
            self.add_selector(["clusters", selector], message, lambda _: len(chosen) > 0)

    def check_names(self, field: str, placement: Placement) -> None:
        """Records a problem for each cluster in the placement that is not registered."""
        for name in placement.clusters or ():
            if name not in self.context.clusters:
                message = f"{field}.clusters: there is no RemoteCluster {name!r}"
                self.add_problem("UnknownCluster", message)

    def find_cluster(self, field: str, name: str, role: str) -> Cluster | None:
        """Returns the cluster if it has this role, or records a problem and returns None."""
        cluster = self.context.clusters.get(name)
        if cluster is None:
            message = f"{field}: there is no RemoteCluster {name!r}"
            self.add_problem("UnknownCluster", message)
        elif cluster.spec.role != role:
            message = f"{field}: {name} is a {cluster.spec.role}, not a {role}"
            self.add_problem(f"NotA{role}", message)
        else:
            return cluster
        return None
