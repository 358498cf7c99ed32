"""Clusters, and what runs on each."""

from kubeferry.fleet.views.replies.base import Cell, ClusterSummary, Polled, Reply


class ClusterDetail(ClusterSummary):
    """`message`, the versions and `peering` are empty unless the caller may get it."""

    message: str
    since: str
    """When it last became Ready, or stopped being Ready."""
    suspended: bool
    kubernetes_version: str
    connection: str
    """Direct or Agent."""
    agent_version: str
    peering: str
    """A peer's phase, such as Bidirectional."""
    opens_at: str
    """While `closed`: when its windows open, if that is known."""


class Clusters(Polled):
    clusters: list[ClusterDetail]
    """A window of the matching clusters, trouble first."""
    total: int
    roles: dict[str, int]
    """How many clusters of each role the caller can see, whatever the filters."""


class ClusterWindow(Reply):
    kind: str
    """Allow or Deny."""
    schedule: str
    duration_seconds: int | None
    start: str
    until: str
    time_zone: str


class ReplicaShare(Reply):
    policy: str
    cluster: str
    workload: str
    """Such as `shop/web`."""
    replicas: int
    target: int
    """What it has once every move has ended."""
    total: int
    reason: str
    failed_over: bool


class ClusterApp(Cell):
    policy: str
    kind: str
    message: str
    """The cause of its worst copy on this cluster, if the status records one."""


class ClusterRights(Reply):
    update: bool
    """Cordon, drain and uncordon."""


class ClusterView(ClusterDetail, Polled):
    windows: list[ClusterWindow]
    windows_fault: str
    """Why the windows are invalid, and so closed."""
    apps: list[ClusterApp]
    """Trouble first."""
    shares: list[ReplicaShare]
    may: ClusterRights
