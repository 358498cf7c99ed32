"""A policy's status has to fit in etcd, whose limit for an object is 1.5 MiB."""

import json

from kubeferry.apis.health import HEALTHY, CopyHealth, Health
from kubeferry.apis.records import Outcome, State
from kubeferry.state.queue.report import Report
from scheduler.watches import wanted_watches
from tests.support import objects
from workers.runtime.work import Work

WEB = objects.deployment("shop")
POLICY = objects.propagation("shop", objects.named(WEB), rollout={})
POLICY["spec"]["placement"] = {"clusterSelector": {}}
# Names and messages are as long as they may be.
NAMES = [f"{number:063}" for number in range(997)]
SYNCED = Outcome(State.SYNCED, health=HEALTHY)
REFUSED = Outcome(State.FAILED, "Invalid", "x" * 1000, CopyHealth(Health.DEGRADED, "x" * 1000))


def test_a_thousand_failing_clusters_and_a_full_history_take_half_of_the_limit(
    controllers, monkeypatch
):
    def report_without_writing(_services, snapshot, *_):
        (syncer,) = snapshot.syncers.values()
        outcomes = {syncer.policy.key.id: outcome}
        return Work([Report(name, outcomes=outcomes) for name in snapshot.clusters])

    def hub_watches(snapshot):
        watches = wanted_watches(snapshot).items()
        return {k: it for k, it in watches if k.startswith("hub") and "remoteclusters" not in k}

    monkeypatch.setattr("workers.controllers.dispatch.reconcile_source", report_without_writing)
    monkeypatch.setattr("tests.support.controllers.wanted_watches", hub_watches)
    outcome = SYNCED
    controllers.apply(WEB, POLICY)
    outcome = REFUSED
    for tag in range(2, 12):
        controllers.edit(WEB, objects.with_image(tag))
    for name in NAMES:
        status = {"clusterID": name, "conditions": [{"type": "Ready", "status": "True"}]}
        controllers.hub.add(objects.remote_cluster(name) | {"status": status})
    controllers.restart()
    controllers.run(seconds=1)

    status = controllers.hub.get(POLICY)["status"]
    assert [each["failed"] for each in status["clusters"]] == [1] * 1000
    assert len(status["rollout"]["pins"]) == len(status["steps"]) == 1000
    assert sum("failure" in each for each in status["rollout"]["history"]) >= 10
    assert len(json.dumps(status, separators=(",", ":"))) < 1.5 * 2**20 / 2
