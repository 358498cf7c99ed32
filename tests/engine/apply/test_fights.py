"""A fight with a member's controller stops, and a controller's own field is left to it."""

import time

import pytest

from kubeferry.engine import fights
from tests.support import objects
from tests.support.fleet import SOURCE, Fleet, synced_fleet

LARGE = objects.configmap("shop", data={"a": "1", "b": "2", "c": "3"})


def rounds(fleet, undo, source=SOURCE, count=10):
    outcomes = []
    for _ in range(count):
        undo()
        fleet.notice_drift()
        outcomes.append(fleet.sync(source))
    return outcomes


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        ({"data": {"k": "theirs"}}, "operator keeps changing /data/k"),
        ({"data": {"k": None, "other": "x"}}, "something keeps changing /data/k"),
        (None, "something keeps deleting the copy"),
    ],
)
def test_a_fight_stops_within_ten_rounds_and_is_tried_again_later(patch, message, monkeypatch):
    fleet = synced_fleet()

    def undo():
        if patch:
            fleet.eu.edit(SOURCE, patch, manager="operator")
        elif fleet.eu.get(SOURCE):
            fleet.eu.remove(SOURCE)

    *_, last = rounds(fleet, undo)
    assert (last.outcome, last.writes) == ("Contested", [])
    assert message in last.issue.message

    later = time.time() + last.result.change.due_in
    monkeypatch.setattr(fights.time, "time", lambda: later)
    assert [bool(each.writes) for each in rounds(fleet, undo, count=2)] == [True, False]


def test_drift_in_many_different_fields_is_no_fight():
    source = objects.configmap("shop", data={f"k{number}": "v" for number in range(12)})
    fleet, names = synced_fleet(source), iter(source["data"])
    repairs = rounds(fleet, lambda: fleet.eu.edit(source, {"data": {next(names): "x"}}), source, 12)
    assert {each.outcome for each in repairs} == {"UPDATE"}


def test_ignoring_the_field_ends_a_fight_at_once():
    fleet = synced_fleet()
    rounds(fleet, lambda: fleet.eu.edit(SOURCE, {"data": {"k": "theirs"}}, manager="operator"))
    fleet.edit_policy(ignoreFields=[{"paths": ["/data/k"]}])
    assert fleet.sync().outcome == "NONE"


@pytest.mark.parametrize(
    ("author", "on_hub", "on_member", "outcome"),
    [
        pytest.param("kubectl", "injector", "injector", "NONE", id="an injector on both sides"),
        pytest.param("kubectl", "injector", "other", "Contested", id="another controller"),
        pytest.param("kubectl", "kubectl-edit", "kubectl-edit", "Contested", id="a person"),
        pytest.param("kubectl", *["kustomize-controller"] * 2, "Contested", id="Flux"),
        pytest.param("kubectl", *["argocd-controller"] * 2, "Contested", id="Argo CD"),
        pytest.param("operator", "operator", "operator", "Contested", id="the source's author"),
    ],
)
def test_a_field_that_one_controller_writes_on_both_sides_is_the_members(
    author, on_hub, on_member, outcome
):
    fleet = Fleet()
    fleet.hub.add(LARGE, manager=author)
    fleet.hub.edit(LARGE, {"data": {"ca": "the hub's"}}, manager=on_hub)
    fleet.add_policy()
    fleet.sync(LARGE)
    assert fleet.eu.get(LARGE)["data"]["ca"] == "the hub's"

    own = {"data": {"ca": "the member's"}}
    *_, last = rounds(fleet, lambda: fleet.eu.edit(LARGE, own, manager=on_member), LARGE)
    assert (last.outcome, last.writes) == (outcome, [])
    if outcome == "NONE":
        fleet.hub.edit(LARGE, {"data": {"a": "new"}})
        fleet.sync(LARGE)
        assert fleet.eu.get(LARGE)["data"] == LARGE["data"] | own["data"] | {"a": "new"}


@pytest.mark.parametrize(
    ("api_version", "kind", "spec"),
    [
        ("apiregistration.k8s.io/v1", "APIService", lambda bundle: {"caBundle": bundle}),
        (
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            lambda bundle: {"conversion": {"webhook": {"clientConfig": {"caBundle": bundle}}}},
        ),
    ],
)
def test_a_members_own_ca_bundle_stays_from_the_first_round(api_version, kind, spec):
    source = objects.manifest(api_version, kind, "", "things.example.com", spec=spec("hub"))
    fleet = synced_fleet(source, namespace="")
    assert fleet.eu.get(source)["spec"] == spec("hub")
    fleet.eu.edit(source, {"spec": spec("member")}, manager="cainjector")
    fleet.notice_drift()
    assert fleet.sync(source).writes == []
    assert fleet.eu.get(source)["spec"] == spec("member")


def test_one_write_repeated_is_stopped_for_a_while_and_changing_ones_never():
    now = 0
    repeats = fights.RepeatLimiter(lambda: now)
    for number in range(1000):
        repeats.count("toggled", number % 2)
    for _ in range(100):
        repeats.count("fought over", "same")
    with pytest.raises(fights.Contested, match="fought over"):
        repeats.count("fought over", "same")
    now = 61
    repeats.count("fought over", "same")
