"""`wait` and `status --wait` on a fleet in memory, with a clock that the test moves."""

from itertools import count
from types import SimpleNamespace

import pytest

from kubeferry.apis import marks
from kubeferry.apis.records import State
from kubeferry.clusters.connections import Connections
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.fleet.narrowing import Narrowing
from kubeferry.fleet.waiting import remote_comparison
from kubeferry.fleet.waiting.fleet import FleetWaiter
from kubeferry.fleet.waiting.policy import PolicyWaiter
from kubeferry.fleet.waiting.polling import TimedOut, poll
from kubeferry.fleet.waiting.waiter import WAITING_FOR_WORKERS, Stuck
from kubeferry.kube.errors import Unreachable
from tests.support import objects
from tests.support.fleet import POLICY, POLICY_REF, SOURCE, synced_fleet

EDIT = {"data": {"k": "new"}}
COPY = {"cluster": "eu", "kind": "ConfigMap", "namespace": "shop", "name": "conf", "message": "why"}


class Scene:
    def __init__(self, monkeypatch):
        self.fleet, self.now, self.has_route = synced_fleet(), 0, True
        self._clients = self.fleet.snapshot().clients
        monkeypatch.setattr(Connections, "verified", self._connect)
        for name in ("eu", "us"):
            self._write(objects.remote_cluster(name), {"Ready": "Reachable"})
        self.report()

    def report(self, ready="Synced", healthy="Healthy", **fields):
        self._write(POLICY, {"Ready": ready} | ({"Healthy": healthy} if healthy else {}), **fields)

    def waiter(self, command, timeout=300, with_health=True, clock=None):
        start = self._clients.hub, self.fleet.settings, timeout
        clock = clock or (lambda: self.now)
        if command == "status":
            return FleetWaiter(*start, Narrowing(), clock)
        return PolicyWaiter(*start, self.fleet.snapshot().policies[POLICY_REF], with_health, clock)

    def outcome(self, waiter):
        """What the waiter says once every obstacle has settled."""
        try:
            waiter.awaited()
            self.now += 4
            return "waits" if waiter.awaited() else "passes"
        except Stuck:
            return "fails"

    def _connect(self, cluster, _):
        if not self.has_route:
            raise Unreachable(f"cannot reach {cluster.name}")
        return self._clients.of(cluster.name)

    def _write(self, obj, reasons, **fields):
        generation = self.fleet.hub.edit(obj, {})["metadata"]["generation"]
        conditions = [
            {"type": name, "reason": reason, "message": "why", "observedGeneration": generation}
            | {"status": str(reason in ("Synced", "Healthy", "Reachable"))}
            for name, reason in reasons.items()
        ]
        self.fleet.hub.edit(obj, {"status": {"conditions": conditions, **fields}})


@pytest.fixture
def scene(monkeypatch):
    return Scene(monkeypatch)


def refuse_the_copy(scene):
    scene.fleet.eu.remove(SOURCE)
    scene.fleet.eu.add(SOURCE)
    report_a_refusal(scene)


def report_a_refusal(scene):
    scene.report("AlreadyExists", "Degraded", failures=[COPY | {"reason": "AlreadyExists"}])


def suspend(scene):
    scene.fleet.edit_policy(suspend=True)
    scene.report("Suspended")


@pytest.mark.parametrize(
    ("change", "for_wait", "for_status"),
    [
        pytest.param(lambda it: None, "passes", "passes", id="in sync"),
        pytest.param(lambda it: it.fleet.hub.edit(SOURCE, EDIT), "waits", "waits", id="old Ready"),
        pytest.param(lambda it: it.fleet.eu.remove(SOURCE), "waits", "waits", id="copy deleted"),
        pytest.param(lambda it: it.report("Progressing"), "waits", "waits", id="not Ready"),
        pytest.param(lambda it: it.report(healthy="Progressing"), "waits", "passes", id="starting"),
        pytest.param(refuse_the_copy, "fails", "fails", id="refused"),
        pytest.param(report_a_refusal, "waits", "waits", id="no longer refused"),
        pytest.param(lambda it: it.report("RolledBack"), "fails", "fails", id="rolled back"),
        pytest.param(suspend, "fails", "passes", id="suspended"),
        pytest.param(lambda it: it.fleet.hub.remove(POLICY), "fails", "passes", id="deleted"),
    ],
)
@pytest.mark.parametrize("command", ["wait", "status"])
def test_a_wait_ends_only_on_what_is_true_now(scene, command, change, for_wait, for_status):
    waiter = scene.waiter(command)
    change(scene)
    assert scene.outcome(waiter) == (for_wait if command == "wait" else for_status)


@pytest.mark.parametrize("command", ["wait", "status"])
def test_a_wait_passes_once_the_copy_catches_up(scene, command):
    waiter = scene.waiter(command)
    scene.fleet.hub.edit(SOURCE, EDIT)
    assert "shop/conf on eu: it is yet to be updated" in waiter.awaited()
    scene.fleet.sync()
    assert waiter.awaited() == ""


@pytest.mark.parametrize("command", ["wait", "status"])
def test_a_hold_gets_time_to_end_before_it_fails_the_wait(scene, command):
    scene.fleet.hub.remove(SOURCE)
    scene.report("PruneHeld")
    waiter = scene.waiter(command)
    assert waiter.awaited().endswith(": why")
    scene.now += 4
    with pytest.raises(Stuck, match="why"):
        waiter.awaited()


def test_health_counts_only_if_it_is_asked_for(scene):
    scene.report(healthy="Progressing")
    assert scene.outcome(scene.waiter("wait", with_health=False)) == "passes"
    scene.report(healthy=None)
    with pytest.raises(BadInput, match="--for synced"):
        scene.waiter("wait").awaited()


@pytest.mark.parametrize("command", ["wait", "status"])
@pytest.mark.parametrize(("timeout", "expected"), [(20, "comparing the copies"), (0, "")])
def test_a_comparison_stops_at_the_deadline(scene, monkeypatch, command, timeout, expected):
    # The cluster in memory cannot list a range of names.
    monkeypatch.setattr("kubeferry.engine.preview.comparison._BATCH_SIZE", 1)
    for number in range(40):
        scene.fleet.hub.add(source := objects.configmap("shop", f"conf-{number}"))
        scene.fleet.sync(source)
    seconds = count()
    assert scene.waiter(command, timeout, clock=seconds.__next__).awaited() == expected
    assert not timeout or next(seconds) <= timeout + 2


@pytest.mark.parametrize(("healthy", "expected"), [("Healthy", "passes"), ("Degraded", "fails")])
def test_without_a_route_wait_believes_only_the_workers_answer(scene, healthy, expected):
    scene.has_route = False
    scene.report(healthy=healthy, unhealthy=[COPY | {"health": healthy}])
    waiter = scene.waiter("wait")
    assert scene.outcome(waiter) == "waits"
    scene.report(
        healthy=healthy, handledRequest=marks.annotations(waiter.policy.obj)[marks.REQUEST]
    )
    scene.now += 4
    assert scene.outcome(waiter) == expected


@pytest.mark.parametrize("state", [State.SYNCED, State.FAILED])
def test_the_workers_comparison_awaits_the_policys_keys_and_not_the_queue(monkeypatch, state):
    counts, listed_again = SimpleNamespace(listed="", pending_keys=0), []
    statuses = SimpleNamespace(
        list_again=listed_again.extend, counts=lambda _: counts, totals=lambda *_: [("eu", state)]
    )
    for name, fake in {
        "StatusStore": statuses,
        "WorkQueue": SimpleNamespace(unreachable_clusters=set),
        "Resync": SimpleNamespace(has_listed=lambda: True),
    }.items():
        monkeypatch.setattr(remote_comparison, name, lambda *_, fake=fake: fake)
    snapshot = synced_fleet().snapshot()
    remote = remote_comparison.RemoteComparison(None, Narrowing())
    assert not remote.has_passed(snapshot, [POLICY_REF])
    counts.listed, counts.pending_keys = "a digest", 1
    assert not remote.has_passed(snapshot, [POLICY_REF])
    assert listed_again == [snapshot.policies[POLICY_REF].key]
    counts.pending_keys = 0
    if state is State.SYNCED:
        assert remote.has_passed(snapshot, [POLICY_REF])
    else:
        with pytest.raises(KubeferryError, match="have not brought eu"):
            remote.has_passed(snapshot, [POLICY_REF])


def test_a_time_out_says_what_was_still_awaited():
    with pytest.raises(TimedOut, match=f"gave up after 0 s: {WAITING_FOR_WORKERS}"):
        poll(lambda: WAITING_FOR_WORKERS, 0)
