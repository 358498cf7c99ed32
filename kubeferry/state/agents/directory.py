"""Records and reads which gateway holds each cluster's agent. `_agents.lua` lists the keys."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from kubeferry.apis.remotecluster import REMOTE_CLUSTER
from kubeferry.core.keys import Object
from kubeferry.state.queue.request import Lane
from kubeferry.state.queue.workqueue import WorkQueue
from kubeferry.state.store import Store

#: For this long after an agent has left, a gateway keeps new connections waiting for its return.
#: So a link that drops briefly, or a replica that stops, changes no status and delays little.
GRACE_SECONDS = 5.0

_NO_NEWS: Object = {"agents": {}, "silences": {}, "wanted": [], "most_due": 0}


@dataclass(frozen=True)
class Location:
    #: Where to connect. Empty if the agent is not connected.
    gateway: str = ""
    #: The agent has only just left, so `gateway` does not hold it but will wait for it.
    is_awaited: bool = False
    #: False if Redis has no record of the agent, as after losing its data.
    is_known: bool = False
    #: For how long an agent that has left has not been heard. 0 if that is not known.
    silent_seconds: float = field(default=0, compare=False)


@dataclass(frozen=True)
class Receipt:
    #: How many agents Redis now has for the gateway. If that is wrong, report all of them.
    count: int
    #: The reported agents that have a newer connection to another gateway.
    replaced: Collection[str]
    locations: Mapping[str, Location]


class AgentDirectory:
    def __init__(self, store: Store) -> None:
        self._store = store

    def locate(self, cluster: str) -> Location:
        return Location(**self._store.run("locate_agent", cluster=cluster, grace=_grace()))

    def report(
        self,
        gateway: str,
        ages: Mapping[str, float | None],
        *,
        is_complete: bool,
        silences: Mapping[str, float] | None = None,
        wanted: Collection[str] = (),
        most_enqueued: int = 0,
    ) -> Receipt:
        """Renews the gateway's lease, records its agents, and locates those that are `wanted`.

        `ages` has the seconds since each connection was made, or None for one that has ended.
        Unless it `is_complete`, it has only the changes. Ages need no agreement between clocks.
        `silences` has the seconds for which each connection that died had received nothing.
        It also enqueues some of the clusters whose agents came or left, at any gateway.
        """
        answer = self._report(
            gateway=gateway,
            agents={name: age is not None and round(age * 1000) for name, age in ages.items()},
            silences={name: round(seconds * 1000) for name, seconds in (silences or {}).items()},
            is_complete=is_complete,
            wanted=list(wanted),
            most_due=most_enqueued,
        )
        locations = {name: Location(**each) for name, each in dict(answer["locations"]).items()}
        return Receipt(answer["count"], list(answer["replaced"]), locations)

    def withdraw(self, gateway: str) -> None:
        """Ends the gateway's lease, and records that all of its agents have left."""
        self._report(gateway=gateway, is_stopping=True, **_NO_NEWS)

    def expire_gateways(self) -> None:
        """Records that the agents of killed gateways have left, even if no gateway remains."""
        self._report(**_NO_NEWS)

    def _report(self, **arguments: object) -> Object:
        answer: Object = self._store.run("report_agents", grace=_grace(), **arguments)
        WorkQueue(self._store).enqueue(map(REMOTE_CLUSTER.key, answer["due"]), Lane.LIVE)
        return answer


def _grace() -> int:
    return round(GRACE_SECONDS * 1000)
