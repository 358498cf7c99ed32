"""The views of clusters."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from kubeferry.apis.kinds import ReadyCondition, ready_condition
from kubeferry.apis.policy import Policy
from kubeferry.apis.remotecluster import Cluster
from kubeferry.core import times
from kubeferry.core.keys import HUB
from kubeferry.fleet.standing import Standing
from kubeferry.fleet.views.filters import Filters, Page
from kubeferry.fleet.views.replies.base import ClusterSummary
from kubeferry.fleet.views.replies.cluster import (
    ClusterApp,
    ClusterDetail,
    ClusterRights,
    Clusters,
    ClusterView,
    ClusterWindow,
    ReplicaShare,
)
from kubeferry.fleet.views.rows import NAMES, tally
from kubeferry.fleet.views.visible import Visible, standings_by_cluster
from kubeferry.releases import windows


class RankedClusters:
    """Describes clusters, with the standings of some policies on them."""

    def __init__(self, visible: Visible, apps: Mapping[Standing, Counter[str]]) -> None:
        self._visible = visible
        self._apps = apps

    def labels(self, name: str) -> dict[str, str]:
        return cluster.labels if (cluster := self._visible.clusters[name]) else {}

    def role(self, name: str) -> str:
        if cluster := self._visible.clusters[name]:
            return cluster.spec.role
        return "Hub" if name == HUB else ""

    def own_standing(self, name: str) -> Standing:
        if (cluster := self._visible.clusters[name]) is None:
            return Standing.WELL if name == HUB else Standing.UNKNOWN
        if cluster.spec.suspend:
            return Standing.SUSPENDED
        return Standing.WELL if cluster.is_ready else Standing.UNKNOWN

    def worst_standing(self, name: str) -> Standing:
        of_apps = next((each for each, on in self._apps.items() if name in on), Standing.WELL)
        return min(of_apps, self.own_standing(name))

    def trouble_first(self, names: Iterable[str]) -> list[str]:
        failing, unknown = self._apps[Standing.FAILING], self._apps[Standing.UNKNOWN]
        return sorted(
            names,
            key=lambda name: (self.worst_standing(name), -failing[name], -unknown[name], name),
        )

    def summary(self, name: str) -> ClusterSummary:
        cluster, standing = self._visible.clusters[name], self.own_standing(name)
        if standing is Standing.UNKNOWN:
            state = ReadyCondition.of(cluster.obj).reason if cluster else "Unknown"
        else:
            state = "Suspended" if standing is Standing.SUSPENDED else "Ready"
        return ClusterSummary(
            name=name,
            role=self.role(name),
            standing=NAMES[standing],
            state=state,
            scheduling=cluster.spec.scheduling if cluster else "",
            labels=self.labels(name),
            closed=self._closure(cluster) is not None,
            tally=tally({each: on[name] for each, on in self._apps.items()}),
        )

    def detail(self, name: str, is_readable: bool) -> ClusterDetail:
        """A message may quote the cluster's address, so it needs the right to read the object."""
        cluster = self._visible.clusters[name]
        ready = ready_condition(cluster.obj) if cluster else {}
        closure, shown = self._closure(cluster), cluster if is_readable else None
        return ClusterDetail(
            **dict(self.summary(name)),
            message=ready.get("message", "") if shown else "",
            since=ready.get("lastTransitionTime", ""),
            suspended=bool(cluster and cluster.spec.suspend),
            kubernetes_version=shown.version if shown else "",
            connection=cluster.spec.connection if cluster else "",
            agent_version=shown.agent.version if shown else "",
            peering=shown.peering.phase if shown and shown.is_peer else "",
            opens_at=times.at(closure.until) if closure and closure.opens else "",
        )

    def _closure(self, cluster: Cluster | None) -> windows.Closure | None:
        if cluster is None or not cluster.spec.windows:
            return None
        if windows.fault(cluster.spec.windows):
            return windows.Closure(self._visible.now, opens=False)
        return windows.calendar_of(cluster.spec.windows).closure(self._visible.now)


def cluster_list(visible: Visible, filters: Filters, role: str, page: Page) -> Clusters:
    ranked = RankedClusters(visible, standings_by_cluster(visible.rows))
    names = ranked.trouble_first(
        name
        for name in visible.clusters
        if role in ("", ranked.role(name))
        and filters.has_labels(ranked.labels(name))
        and filters.finds([name])
    )
    return Clusters(
        hub=visible.hub,
        clusters=[ranked.detail(name, visible.has_all_clusters) for name in page.of(names)],
        total=len(names),
        roles=Counter(filter(None, map(ranked.role, visible.clusters))),
    )


def cluster_view(visible: Visible, name: str, is_readable: bool, may_update: bool) -> ClusterView:
    cluster = visible.clusters[name]
    own_windows = cluster.spec.windows if cluster else ()
    placed = [(row, cells) for row in visible.rows if (cells := row.on(name))]
    placed.sort(key=lambda each: (each[1].standing, each[0].record.key.path))
    standings = Counter(cells.standing for _, cells in placed)
    apps = {each: Counter({name: standings[each]}) for each in sorted(standings)}
    return ClusterView(
        **dict(RankedClusters(visible, apps).detail(name, is_readable)),
        hub=visible.hub,
        windows=[ClusterWindow(**vars(each)) for each in own_windows],
        windows_fault=windows.fault(own_windows),
        apps=[
            ClusterApp(
                **dict(cells.cell),
                policy=row.record.ref,
                kind=row.record.kind.name,
                message=row.cause_on(name),
            )
            for row, cells in placed
        ],
        shares=[
            share
            for row in visible.rows
            if name in row.record.sharing
            for share in replica_shares(row.record.load(), name)
        ],
        may=ClusterRights(update=may_update and cluster is not None),
    )


def replica_shares(policy: Policy, only_on: str = "") -> Iterator[ReplicaShare]:
    for split in policy.status.get("shares", ()):
        for each in split.get("clusters", ()):
            if only_on in ("", each["name"]):
                yield ReplicaShare(
                    policy=policy.ref,
                    cluster=each["name"],
                    workload=(split.get("scales") or split["source"]).split(":", 2)[2],
                    replicas=each.get("replicas", 0),
                    target=each.get("target", 0),
                    total=split.get("total", 0),
                    reason=each.get("reason", ""),
                    failed_over=each.get("failedOver", False),
                )
