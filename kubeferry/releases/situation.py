"""Everything that a rollout's next state depends on, apart from its current state."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from kubeferry.apis.model import CountOrPercent
from kubeferry.apis.rollout import Failure, RolloutSpec, Stage
from kubeferry.releases.checks import Measurements
from kubeferry.releases.decisions import ClusterState


@dataclass(frozen=True)
class Situation:
    spec: RolloutSpec
    #: Seconds since 1970.
    now: float
    #: The labels of each placed cluster, by its name.
    labels: dict[str, dict[str, str]]
    #: A cluster is in sync only once its steps have reached Verify.
    clusters: Mapping[str, ClusterState]
    #: Whether `clusters` was observed after the current pins took effect. If not, nothing moves.
    is_settled: bool = True
    #: The sources have changed again. The latest revision may still fail, but goes no further.
    is_outdated: bool = False
    #: The revisions that are missing or damaged.
    lost: Collection[int] = ()
    #: Clusters that are no longer placed but still have copies. They keep their pins.
    departing: Collection[str] = ()
    #: Whether a cluster that has left still has its copies: it was unjoined, or they are orphaned.
    leaves_copies: Callable[[str], bool] = lambda _: False
    #: Returns the start of a cluster's ID, or "" if that is not known.
    cluster_id: Callable[[str], str] = lambda _: ""
    #: The names of all RemoteClusters. None: any name that a stage gives is known.
    registered: Collection[str] | None = None
    #: Whether the latest revision gives every cluster what the stable one does.
    repeats_stable: bool = False
    #: Returns the least healthy copy on a cluster. It is called only once something has failed.
    worst_on: Callable[[str], Failure | None] = lambda _: None
    #: Whether the latest revision has Pods to run on a cluster.
    runs_pods: Callable[[str], bool] = lambda _: True
    #: Returns the window or dependency that a cluster must wait for to get a revision, or "".
    awaited_by: Callable[[str], str] = lambda _: ""
    #: The last measurement of each check.
    measurements: Measurements = field(default_factory=dict)

    @cached_property
    def stages(self) -> list[tuple[Stage, list[str]]]:
        """Each stage with its clusters, in order."""
        return self.spec.members(self.labels)

    def members(self, stage: Stage) -> list[str]:
        return next(names for each, names in self.stages if each is stage)

    @cached_property
    def excused(self) -> set[str]:
        """The unavailable clusters of the stages that have no more of them than maxUnavailable."""
        found: set[str] = set()
        for stage, names in self.stages:
            away = [name for name in names if self.clusters[name].unavailable_reason]
            most = min(CountOrPercent.of(stage.max_unavailable, len(names)), len(names) - 1)
            found.update(away if len(away) <= most else ())
        return found
