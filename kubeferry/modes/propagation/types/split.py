"""Which sources have their replicas split among the clusters, and how."""

from dataclasses import dataclass

from kubeferry.apis.model import ListOf, Model, Nested, declare
from kubeferry.apis.policy import MAX_ENTRIES
from kubeferry.apis.split import Failover, Weight
from kubeferry.modes.propagation.types.sources import Target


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
