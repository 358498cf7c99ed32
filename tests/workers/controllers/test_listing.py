"""What is planned again when a policy's decision changes."""

from kubeferry.engine.plan.plan import Plan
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
