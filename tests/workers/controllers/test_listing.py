"""What is planned again when a policy's decision changes."""

from kubeferry.engine.plan.plan import Plan
from kubeferry.engine.snapshot.context import HubReader
from tests.support import objects
from tests.support.controllers import MEMBERS

SOURCES = [objects.configmap("shop", name) for name in "ab"]
STAGES = [{"name": name, "clusters": [name], "approval": name != "eu"} for name in MEMBERS]
POLICY = objects.propagation(
    "shop", objects.CONFIGMAPS, clusters=MEMBERS, rollout={"stages": STAGES}
)


def test_a_cluster_that_moves_makes_only_its_own_copies_dirty(controllers, monkeypatch):
    for each in (*SOURCES, POLICY):
        controllers.hub.add(each)
    controllers.run()

    planned, plan = set(), Plan.__init__

    def record(self, *args, **options):
        plan(self, *args, **options)
        planned.update(self.clusters)

    monkeypatch.setattr(Plan, "__init__", record)
    controllers.hub.edit(POLICY, {"metadata": {"annotations": {"kubeferry.dev/approve": "us@1"}}})
    controllers.run()
    assert [bool(controllers.clusters[name].get(SOURCES[0])) for name in MEMBERS] == [1, 1, 0]
    assert planned == {"us"}


def test_each_move_of_a_rollout_is_one_status_write(controllers):
    stages = [{"name": name, "clusters": [name]} for name in MEMBERS]
    controllers.apply(*SOURCES, POLICY | {"spec": POLICY["spec"] | {"rollout": {"stages": stages}}})
    controllers.forget_requests()
    controllers.edit(SOURCES[0], {"data": {"new": "value"}})
    controllers.run()
    assert controllers.reason(POLICY) == "Synced"
    assert sum(each.verb == "update" for each in controllers.hub.writes) <= 12


def test_an_edit_that_waits_for_its_revision_plans_no_other_source(controllers, monkeypatch):
    controllers.apply(*SOURCES, POLICY)
    planned, plan = set(), Plan.__init__

    def record(self, *args, **options):
        plan(self, *args, **options)
        planned.add(self.key.name)

    monkeypatch.setattr(Plan, "__init__", record)
    controllers.hub.edit(SOURCES[0], {"data": {"new": "value"}})
    controllers.run(seconds=1)
    assert (planned, controllers.reason(POLICY)) == ({"a"}, "Progressing")


def test_a_plan_is_searched_for_secret_values_once_for_all_clusters(controllers, monkeypatch):
    searched, search = [], Plan._find_planned_secrets

    def record(self):
        searched.append(self)
        return search(self)

    monkeypatch.setattr(Plan, "_find_planned_secrets", record)
    controllers.apply(*SOURCES, POLICY)
    assert 0 < len(searched) == len(set(searched))


def test_revisions_are_read_by_name(controllers, monkeypatch):
    """The hub would look at every cluster's Secret for a list by label."""
    controllers.apply(*SOURCES, POLICY)
    asked, read = [], HubReader.list

    def record(self, scope, *others):
        asked.append(scope)
        return read(self, scope, *others)

    monkeypatch.setattr(HubReader, "list", record)
    controllers.edit(SOURCES[0], {"data": {"new": "value"}})
    assert controllers.eu.get(SOURCES[0])["data"]["new"]
    assert asked
    assert all(each.name for each in asked)


def test_a_policy_is_not_reconciled_while_it_only_waits_for_a_stage(controllers):
    web = objects.deployment("shop")
    controllers.stalled = {"eu"}
    controllers.apply(web, POLICY | {"spec": POLICY["spec"] | {"resources": [objects.named(web)]}})
    controllers.run()
    controllers.forget_requests()
    controllers.run(60)
    assert controllers.reason(POLICY) == "Progressing"
    assert not [each for each in controllers.hub.requests if each.resource == "propagations"]
