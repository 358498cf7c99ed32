from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.split import Failover, Shares
from kubeferry.core import times
from kubeferry.modes.propagation.types import Split
from kubeferry.releases import failover, shares
from tests.support import objects

SPLIT = Split(failover=Failover(after_seconds=100, failback_after_seconds=200))


class Fleet:
    """Three clusters with 6 replicas, whose copies are healthy at once."""

    def __init__(self):
        self.clusters, self.shares = {}, Shares(source="web")
        self.set(1000, a=True, b=True, c=True)
        self.at(1000)

    def set(self, now, **ready):
        for name, is_ready in ready.items():
            condition = {
                "type": "Ready",
                "status": str(is_ready),
                "lastTransitionTime": times.at(now),
            }
            self.clusters[name] = Cluster(
                objects.remote_cluster(name) | {"status": {"conditions": [condition]}}
            )

    def at(self, now):
        judged, _ = failover.judge(self.shares, SPLIT.failover, self.clusters, now)
        self.shares = shares.divide(
            SPLIT, 6, self.clusters, shares.moved(shares.divide(SPLIT, 6, self.clusters, judged))
        )
        return [each.replicas for each in self.shares.clusters]


def test_a_cluster_that_flaps_waits_longer_each_time():
    fleet = Fleet()
    for start, wait in ((2000, 200), (4000, 400), (6000, 800)):
        fleet.set(start, a=False)
        assert (fleet.at(start + 100), fleet.at(start + 101)) == ([2, 2, 2], [0, 3, 3])
        fleet.set(start + 500, a=True)
        assert (fleet.at(start + 500 + wait), fleet.at(start + 501 + wait)) == (
            [0, 3, 3],
            [2, 2, 2],
        )


def test_nothing_moves_when_most_vanish_together_or_as_they_return():
    fleet = Fleet()
    fleet.set(2000, a=False, b=False)
    assert (fleet.at(3000), fleet.shares.cut_off) == ([2, 2, 2], True)
    fleet.set(3000, a=True)
    assert (fleet.at(3001), fleet.at(3101)) == ([2, 2, 2], [3, 0, 3])


def test_clusters_that_fail_one_by_one_fail_over():
    fleet = Fleet()
    fleet.set(2000, a=False)
    fleet.at(2200)
    fleet.set(3000, b=False)
    assert fleet.at(3200) == [0, 0, 6]
