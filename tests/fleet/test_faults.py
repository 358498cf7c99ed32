from kubeferry.engine.preview.comparison import ComparisonScope
from kubeferry.fleet.waiting.faults import lasting_fault
from kubeferry.fleet.waiting.fleet import is_done_on
from tests.support.fleet import POLICY, POLICY_REF, SOURCE, Fleet, synced_fleet
from tests.support.objects import named


def fault_after(fleet, reason, message):
    generation = fleet.snapshot().policies[POLICY_REF].obj["metadata"]["generation"]
    ready = {"type": "Ready", "status": "False", "reason": reason, "message": message}
    status = {"conditions": [ready | {"observedGeneration": generation}]}
    fleet.hub.edit(POLICY, {"status": status})
    snapshot = fleet.snapshot()
    assert snapshot.policies[POLICY_REF].ready.reason == reason
    fault = lasting_fault(snapshot, snapshot.policies[POLICY_REF], ComparisonScope())
    return fault.message if fault else ""


def test_held_copies_are_a_lasting_fault_until_their_sources_are_back():
    fleet = synced_fleet()
    fleet.hub.remove(SOURCE)
    assert fault_after(fleet, "PruneHeld", "1 copy is held") == "1 copy is held"
    fleet.hub.add(SOURCE)
    assert fault_after(fleet, "PruneHeld", "1 copy is held") == ""


def test_an_invalid_spec_is_a_lasting_fault_until_it_is_fixed():
    fleet = synced_fleet()
    fleet.place("eu", "asia")
    (problem,) = fleet.snapshot().syncers[POLICY_REF].checks.problems
    assert "asia" in fault_after(fleet, problem.reason, problem.message)
    fleet.register("asia", "another-id")
    assert fault_after(fleet, problem.reason, problem.message) == ""


def test_a_policy_is_done_on_a_cluster_despite_another_but_not_without_its_source():
    fleet = Fleet()
    fleet.add_policy(named(SOURCE), clusters=("eu", "us"))
    counts = [
        {"name": "eu", "synced": 1, "pending": 0, "failed": 0},
        {"name": "us", "synced": 0, "pending": 1, "failed": 0},
    ]
    fleet.hub.edit(POLICY, {"status": {"clusters": counts}})
    fault_after(fleet, "ClusterNotReady", "us is not Ready")

    def is_done(cluster):
        snapshot = fleet.snapshot()
        return is_done_on(snapshot, snapshot.policies[POLICY_REF], [cluster])

    assert (is_done("eu"), is_done("us")) == (True, False)
    fleet.hub.edit(POLICY, {"status": {"rollout": {"phase": "Soaking", "revision": 2}}})
    assert not is_done("eu"), "it has not had its turn"
    fleet.hub.edit(POLICY, {"status": {"clusters": [counts[0] | {"revision": 2}, counts[1]]}})
    assert is_done("eu")
    fleet.hub.remove(SOURCE)
    assert not is_done("eu")
