"""A snapshot that is updated from the log equals one that is loaded afresh, and costs less."""

from random import Random

import pytest

from kubeferry.engine.prune.copies import recorded_scopes
from kubeferry.engine.snapshot.digest import policy_digest
from kubeferry.engine.snapshot.refresh import with_changes
from tests.support import objects
from tests.support.fleet import SOURCE, Fleet, key_of

NAMES = ("a", "b", "c")
PLACEMENTS = [
    {"clusters": ["eu"]},
    {"clusters": ["us", "asia"]},
    {"clusterSelector": {}},
    {"clusterSelector": {"matchLabels": {"env": "prod"}}},
]


def summary(snapshot):
    return {
        "covering": [each.policy.ref for each in snapshot.index.covering(key_of(SOURCE))],
        "recorded": recorded_scopes(snapshot),
        "on": {name: snapshot.index.policies_on(name) for name in ("eu", "us", "asia")},
        "revisions": {ref: policy_digest(snapshot, each) for ref, each in snapshot.syncers.items()},
        "footprints": {ref: each.declared.footprint for ref, each in snapshot.syncers.items()},
    }


def change_something(fleet, random):
    """Returns the object that has changed."""
    policy = objects.propagation("shop", name=random.choice(NAMES))
    cluster = objects.remote_cluster(random.choice(("eu", "us", "asia")))
    changed = random.choice((policy, cluster))
    if fleet.hub.get(changed) and random.random() < 0.3:
        fleet.hub.remove(changed)
    elif changed is policy:
        types = random.sample([objects.CONFIGMAPS, objects.SECRETS], random.randint(1, 2))
        fleet.add_policy(
            *types, name=policy["metadata"]["name"], clusters=random.sample(["eu", "us"], 1)
        )
        fleet.hub.edit(policy, {"spec": {"placement": None}})
        fleet.hub.edit(policy, {"spec": {"placement": random.choice(PLACEMENTS)}})
    elif fleet.hub.get(cluster):
        labels = {"env": random.choice(("prod", "test"))}
        suspend = random.random() < 0.3
        fleet.hub.edit(cluster, {"metadata": {"labels": labels}, "spec": {"suspend": suspend}})
    else:
        fleet.register(cluster["metadata"]["name"], cluster["metadata"]["name"])
    return changed


@pytest.mark.parametrize("seed", range(4))
def test_any_changes_give_the_same_snapshot_as_loading_afresh(seed):
    fleet, random = Fleet(), Random(seed)
    snapshot = fleet.snapshot()
    for _ in range(30):
        changed = [change_something(fleet, random) for _ in range(random.randint(1, 2))]
        snapshot = with_changes(snapshot, [key_of(each).id for each in changed])
        assert summary(snapshot) == summary(fleet.snapshot())


@pytest.mark.parametrize(
    "changed", [objects.propagation("shop", name="a"), objects.remote_cluster("eu")]
)
def test_a_change_compiles_only_the_policies_that_it_concerns(changed):
    fleet = Fleet()
    fleet.add_policy(name="a", clusters=["eu"])
    fleet.add_policy(name="b", clusters=["us"])
    before = fleet.snapshot()
    compiled = dict(before.syncers)
    fleet.hub.edit(changed, {"spec": {"suspend": True}})
    fleet.hub.requests.clear()
    after = with_changes(before, [key_of(changed).id])
    assert [ref[-1] for ref in compiled if after.syncers[ref] is not compiled[ref]] == ["a"]
    assert {request.verb for request in fleet.hub.requests} == {"get"}
