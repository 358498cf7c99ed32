"""The weights and failover of a split, and the shares in a policy's status."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from marshmallow import fields

from kubeferry.apis.model import ListOf, Model, Nested, at_most_one, declare, integer
from kubeferry.apis.placement import Placement


@dataclass(frozen=True, kw_only=True)
class Weight(Placement):
    weight: int = declare(integer(), "Its part of the replicas. 0: it is a standby.", 1)
    min: int = declare(integer(), "The least that it gets.", 0)
    max: int | None = declare(integer(), "The most that it gets. Unset: no limit.", None)

    rules = (at_most_one("clusters", "clusterSelector"),)


@dataclass(frozen=True, kw_only=True)
class Failover(Model):
    after_seconds: int = declare(integer(), "How long a cluster may be not Ready.", 300)
    failback_after_seconds: int = declare(
        integer(), "How long it must be Ready again. This doubles each time it fails.", 600
    )


@dataclass(frozen=True, kw_only=True)
class Share(Model):
    name: str = declare(fields.String(), "The cluster.")
    replicas: int = declare(integer(), "What its copy is set to now.", 0)
    target: int = declare(integer(), "What it is to have once every move has ended.", 0)
    serving: int = declare(integer(), "What it had before the move that is under way.", 0)
    reason: str = declare(fields.String(), "Why it has this target.", "")
    failed_over: bool = declare(fields.Boolean(), "The others have taken its share.", False)
    failures: int = declare(integer(), "How often it has failed lately.", 0)
    failed_at: str = declare(fields.String(), "When it last stopped being Ready.", "")
    min_replicas: int | None = declare(integer(), "Its autoscaler's minimum.", None)
    weight: int | None = declare(integer(), "Its weight, for when the spec cannot be used.", None)
    min: int | None = declare(integer(), "The `min` that goes with that weight.", None)
    max: int | None = declare(integer(), "The `max` that goes with that weight.", None)


@dataclass(frozen=True, kw_only=True)
class Shares(Model):
    source: str = declare(fields.String(), "The source's key.")
    total: int = declare(integer(), "The source's replicas, or an autoscaler's maximum.", 0)
    totals: Mapping[str, int] = declare(
        fields.Dict(keys=fields.String(), values=fields.Integer()), "By revision.", {}
    )
    kind: str = declare(fields.String(), "The source's kind.", "")
    path: str = declare(fields.String(), "Where the workload has its replicas.", "")
    failover: Failover | None = declare(Nested(Failover), "When a share fails over.", None)
    scales: str = declare(fields.String(), "If the source is an autoscaler: its workload.", "")
    minimum: int | None = declare(integer(), "The autoscaler's minimum.", None)
    running: int | None = declare(integer(), "Its replicas before the move under way.", None)
    clusters: tuple[Share, ...] = declare(ListOf(Nested(Share)), "Each cluster's share.", ())
    message: str = declare(fields.String(), "Why the shares are not as they should be.", "")
    cut_off: bool = declare(fields.Boolean(), "Most clusters have vanished together.", False)
    reconnected_at: str = declare(fields.String(), "When that last ended.", "")

    @property
    def workload(self) -> str:
        return self.scales or self.source

    @cached_property
    def by_cluster(self) -> dict[str, Share]:
        return {each.name: each for each in self.clusters}
