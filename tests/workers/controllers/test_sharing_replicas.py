"""Split replicas under failed releases, invalid policies and autoscalers."""

import time

import pytest

from kubeferry.core import times
from kubeferry.releases.decisions import Decision
from tests.support import objects
from tests.support.controllers import MEMBERS
from tests.support.fake_cluster import invalid
from workers.controllers.release import controller

WEB = objects.deployment("shop", replicas=6)
EVEN = [{"weights": [{"clusters": ["eu", "us"]}], "failover": {"afterSeconds": 1}}]
STAGED = {"stages": [{"name": "canary", "clusters": ["eu"]}], "progressDeadlineSeconds": 20}
HOOK = objects.job("shop", "migrate")
HOOK["spec"]["template"]["spec"]["containers"][0]["image"] = "migrate:1"
HOOK["metadata"]["annotations"] = {"helm.sh/hook": "pre-upgrade"}
UNKNOWN = objects.manifest("example.org/v1", "Gadget", "shop", "gadget")
# No HPA controller runs here, so no HPA would be healthy by the built-in rule.
ANY_HPA = {"rules": [{"apiVersion": "autoscaling/v2", "current": "true"}]}


def web(tag=1, replicas=6):
    obj = objects.deployment("shop", containers=[objects.container(image=f"web:{tag}")])
    obj["spec"]["replicas"] = replicas
    return obj | {"spec": {name: it for name, it in obj["spec"].items() if it is not None}}


def hpa(least=4, most=10):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": target, "minReplicas": least, "maxReplicas": most}
    return objects.manifest("autoscaling/v2", "HorizontalPodAutoscaler", "shop", "web", spec=spec)


class App:
    def __init__(self, controllers):
        self._controllers = controllers
        self._members = [controllers.clusters[name] for name in MEMBERS]

    def place(self, *manifests, **spec):
        self.store = objects.stored("shop", *manifests)
        spec = {"clusters": MEMBERS, "split": EVEN, "health": ANY_HPA} | spec
        self.policy = objects.from_manifests("shop", self.store, **spec)
        self._controllers.apply(self.store, self.policy)
        self._controllers.run()
        assert self.reason == "Synced"

    def release(self, *manifests):
        self._controllers.edit(self.store, objects.stored("shop", *manifests))

    def drain(self, name):
        self._edit_cluster(name, {"spec": {"scheduling": "Drained"}})

    def lose(self, name):
        ready = {"type": "Ready", "status": "False", "lastTransitionTime": times.at(time.time())}
        self._edit_cluster(name, {"status": {"conditions": [ready]}})

    def _edit_cluster(self, name, patch):
        # No RemoteCluster is reconciled here, so only new processes see the edit.
        self._controllers.hub.edit(objects.remote_cluster(name), patch)
        self._controllers.restart()
        self._controllers.run()

    @property
    def reason(self):
        return self._controllers.reason(self.policy)

    @property
    def replicas(self):
        return [each.get(WEB)["spec"]["replicas"] for each in self._members]

    @property
    def images(self):
        pods = (each.get(WEB)["spec"]["template"]["spec"] for each in self._members)
        return {each["containers"][0]["image"] for each in pods}

    @property
    def bounds(self):
        specs = (it and it["spec"] for it in (each.get(hpa()) for each in self._members))
        return [it and (it["minReplicas"], it["maxReplicas"]) for it in specs]


@pytest.fixture
def app(controllers):
    return App(controllers)


@pytest.mark.parametrize("replicas", [None, 2, 10])
def test_a_failed_release_never_shrinks_the_app_and_is_rolled_back_with_its_total(
    app, controllers, replicas
):
    app.place(web(replicas=4), rollout=STAGED)
    app.release(web())
    assert app.replicas == [3, 3, 0]
    controllers.stalled = {"eu"}
    app.release(web(2, replicas))
    assert app.replicas == ([5, 5, 0] if replicas == 10 else [3, 3, 0])
    controllers.run(30)
    controllers.stalled.clear()
    controllers.run()
    assert (app.reason, app.replicas, app.images) == ("RolledBack", [3, 3, 0], {"web:1"})
    app.release(web(2, 8))
    assert (app.reason, app.replicas, app.images) == ("RolledBack", [4, 4, 0], {"web:1"})


def test_a_lower_total_comes_with_its_release_and_leaves_with_an_undo(app, controllers):
    app.place(web(), rollout=STAGED)
    app.release(web(2, 2))
    assert (app.reason, app.replicas) == ("Synced", [1, 1, 0])
    request = {"kubeferry.dev/rollout-request": "undo 1"}
    controllers.edit(app.policy, {"metadata": {"annotations": request}})
    assert (app.replicas, app.images) == ([3, 3, 0], {"web:1"})


def test_a_drained_canary_does_not_pass(app, controllers):
    app.place(web(), rollout=STAGED)
    app.drain("eu")
    app.release(web(2))
    assert app.reason != "Synced"
    assert controllers.us.get(WEB)["spec"]["template"] == web()["spec"]["template"]


def hang_in_hook(app, controllers):
    controllers.faults[objects.image_of(HOOK)] = "hangs"
    app.release(web(2, 2), HOOK)


def fail_dry_run(app, controllers):
    def admit(obj):
        if obj["kind"] == "ConfigMap":
            raise invalid("data")
        return obj

    for name in MEMBERS:
        controllers.clusters[name].admit = admit
    app.release(web(2, 2), objects.configmap("shop"))


OBSTACLES = {
    "unknown kind": lambda app, _: app.release(web(2, 2), HOOK, UNKNOWN),
    "missing manifests": lambda app, controllers: controllers.hub.remove(app.store),
    "hook that never ends": hang_in_hook,
    "refused dry run": fail_dry_run,
    "invalid split": lambda app, controllers: controllers.edit(
        app.policy, {"spec": {"split": [{"weights": [{"min": 3, "max": 2}]}]}}
    ),
    "typo in the placement": lambda app, controllers: controllers.edit(
        app.policy, {"spec": {"placement": {"clusters": ["eu", "uss", "ap"]}}}
    ),
}


@pytest.mark.parametrize(
    ("obstacle", "has_rollout"),
    [
        *((each, False) for each in OBSTACLES),
        ("missing manifests", True),
        ("hook that never ends", True),
    ],
)
def test_replicas_move_without_the_content_that_waits(app, controllers, obstacle, has_rollout):
    app.place(web(), HOOK, **({"rollout": {"onFailure": "Pause"}} if has_rollout else {}))
    OBSTACLES[obstacle](app, controllers)
    controllers.run()
    assert app.replicas == [3, 3, 0]
    app.lose("eu")
    assert app.replicas[1:] == [6, 0]
    controllers.stalled = {"ap"}
    app.drain("us")
    assert app.replicas[1:] == [6, 6]
    controllers.stalled.clear()
    controllers.run()
    assert (app.replicas[1:], app.images) == ([0, 6], {"web:1"})


def test_a_change_of_shares_or_of_replicas_alone_runs_no_hook(app, controllers):
    app.place(web(), HOOK)
    steps = controllers.hub.get(app.policy)["status"]["steps"]
    app.drain("eu")
    app.release(web(replicas=4), HOOK)
    assert (app.reason, app.replicas, controllers.holders(HOOK)) == ("Synced", [0, 4, 0], [])
    assert controllers.hub.get(app.policy)["status"]["steps"] == steps


def test_an_hpa_has_its_bounds_divided_and_then_scales_freely(app, controllers):
    app.place(web(replicas=None), hpa())
    assert (app.bounds, app.replicas) == ([(2, 5), (2, 5), (1, 1)], [2, 2, 0])
    controllers.eu.edit(WEB, {"spec": {"replicas": 5}}, "kube-controller-manager")
    controllers.run()
    app.release(web(2, None), hpa())
    assert (app.replicas, app.images) == ([5, 2, 0], {"web:2"})

    controllers.stalled = {"us"}
    app.drain("eu")
    assert (app.bounds[:2], app.replicas) == ([(2, 5), (7, 10)], [5, 7, 0])
    controllers.stalled.clear()
    controllers.run()
    assert (app.bounds, app.replicas) == ([(1, 1), (4, 10), (1, 1)], [0, 7, 0])

    controllers.forget_requests()
    controllers.restart()
    controllers.run(60)
    assert [each.writes for each in controllers.clusters.values()] == [[]] * 4

    controllers.hub.remove(app.store)
    app.lose("us")
    assert (app.bounds[2], app.replicas[2]) == ((4, 10), 4)


def test_a_move_counts_no_replica_that_its_own_minimum_has_added(app, controllers, monkeypatch):
    app.place(web(replicas=None), hpa())
    controllers.eu.edit(WEB, {"spec": {"replicas": 5}}, "kube-controller-manager")
    controllers.stalled = {"us"}
    with monkeypatch.context() as patch:
        # The workers see the drain before the controller decides anything.
        patch.setattr(controller, "decide_shares", lambda *_: Decision())
        app.drain("eu")
    assert (app.bounds[1], app.replicas) == ((2, 10), [5, 2, 0])
    controllers.restart()
    controllers.run()
    assert app.replicas == [5, 7, 0]


def test_every_cluster_with_a_part_of_the_maximum_runs_a_replica(app):
    app.place(web(replicas=None), hpa(least=1))
    assert (app.bounds[:2], app.replicas) == ([(1, 5), (1, 5)], [1, 1, 0])


def test_an_hpa_arrives_and_leaves_with_a_release(app, controllers):
    held = {"stages": [*STAGED["stages"], {"name": "prod", "approval": True}]}
    app.place(web(), rollout=STAGED)
    controllers.edit(app.policy, {"spec": {"rollout": held}})
    app.release(web(2, None), hpa(least=2))
    assert app.reason == "AwaitingApproval"
    assert (app.bounds, app.replicas) == ([(1, 5), None, None], [3, 3, 0])
    controllers.edit(app.policy, {"spec": {"rollout": STAGED}})
    for name in ("eu", "us"):
        controllers.clusters[name].edit(WEB, {"spec": {"replicas": 4}}, "kube-controller-manager")
    controllers.run()
    app.release(web(3, None))
    controllers.run()
    assert (app.images, app.replicas) == ({"web:3"}, [4, 4, 0])


@pytest.mark.parametrize("spec", [{}, {"rollout": STAGED}])
def test_shares_that_an_earlier_release_recorded_rewrite_no_copy(app, controllers, spec):
    app.place(web(replicas=4), **spec)
    app.release(web())
    (shares,) = controllers.hub.get(app.policy)["status"]["shares"]
    clusters = [{it: each[it] for it in each.keys() - {"weight"}} for each in shares["clusters"]]
    old = {"source": shares["source"], "total": 6, "clusters": clusters}
    controllers.hub.edit(app.policy, {"status": {"shares": [old]}})
    controllers.forget_requests()
    controllers.restart()
    controllers.run()
    assert [controllers.clusters[name].writes for name in MEMBERS] == [[]] * 3
    assert (app.reason, app.replicas) == ("Synced", [3, 3, 0])


def test_a_cordon_that_no_watch_has_delivered_yet_still_counts(app, controllers):
    app.place(web())
    controllers.unwatched.add("remoteclusters")
    controllers.hub.edit(objects.remote_cluster("us"), {"spec": {"scheduling": "Cordoned"}})
    app.release(web(replicas=10))
    controllers.run()
    controllers.unwatched.clear()
    controllers.restart()
    controllers.run(20)
    assert (app.replicas, app.reason) == ([7, 3, 0], "Synced")
