"""The failure report leads from a policy and a cluster to the object, the Pod and the log."""

from tests.support import objects
from tests.support.chart import CANARY, hook, web

POLICY = "Propagation/shop/policy"
CRASHING = {
    "name": "web",
    "restartCount": 4,
    "state": {"waiting": {"reason": "CrashLoopBackOff"}},
    "lastState": {"terminated": {"exitCode": 3, "message": "hunter2! is refused"}},
}


def failure(client, cluster="eu", policy=POLICY):
    return client.get("/failure", params={"policy": policy, "cluster": cluster})


def summary(report):
    return [(each["role"], each["kind"], each["health"]) for each in report["objects"]]


def warn(cluster, subject, reason, message):
    cluster.add(objects.event(subject, reason, message) | {"type": "Warning"})


def test_it_names_the_pod_the_cause_and_the_log(chart, controllers, api, untyped_events):
    eu = controllers.eu
    controllers.faults["web:1"] = "crashes"
    chart.install(web(1), web(1, "well"))
    eu.add(objects.secret("shop", values={"password": "hunter2!"}))
    uses = [objects.container(envFrom=[{"secretRef": {"name": "creds"}}])]
    status = {"status": {"phase": "Running", "containerStatuses": [CRASHING]}}
    ours = objects.owned_by(eu.get(web(1)), objects.pod("shop", "ours", containers=uses))
    warn(eu, eu.add(ours | status), "BackOff", "the probe said hunter2!")
    warn(eu, eu.get(web(1)), "FailedCreate", "over quota")
    for number in range(6):
        eu.add(objects.owned_by(eu.get(web(1)), objects.pod("shop", f"waits-{number}")))
    warn(eu, eu.add(objects.pod("shop", "theirs", {"app": "web"}) | status), "BackOff", "theirs")

    reply = failure(api())
    report = reply.json()
    assert [(it["name"], it["state"]) for it in report["recorded"]] == [("web", "Degraded")]
    assert summary(report) == [("Copy", "Deployment", "Degraded")]
    (found,) = report["objects"]
    assert (found["podCount"], len(found["pods"])) == (7, 5)
    assert [each["message"] for each in found["events"]] == ["over quota"]
    first = found["pods"][0]
    assert first["cause"] == "container web: CrashLoopBackOff: exit code 3"
    assert [each["message"] for each in first["events"]] == ["the probe said ***"]
    assert first["containers"][0]["message"] == "*** is refused"
    assert report["logs"] == {
        "namespace": "shop",
        "pod": "ours",
        "container": "web",
        "previous": True,
    }
    assert "theirs" not in reply.text


def test_it_finds_a_copy_that_the_status_has_no_room_for(chart, controllers, api):
    controllers.faults["web:1"] = "crashes"
    chart.install(web(1))
    controllers.hub.edit(chart.policy, {"status": {"unhealthy": None}})
    report = failure(api()).json()
    assert (report["recorded"], summary(report)) == ([], [("Copy", "Deployment", "Degraded")])


def test_the_record_outlasts_a_rollback_and_the_member(chart, controllers, api):
    controllers.faults["web:2"] = "crashes"
    chart.install(web(1), rollout={"stages": [CANARY]})
    chart.upgrade(web(2), seconds=60)
    report = failure(api()).json()
    (recorded,) = report["recorded"]
    assert (recorded["name"], recorded["state"], recorded["revision"]) == ("web", "RolledBack", 2)
    assert summary(report) == [("Copy", "Deployment", "Healthy")]
    assert failure(api(), "us").json()["recorded"] == []

    controllers.edit(chart.policy, {"spec": {"suspend": True}})
    report = failure(api()).json()
    assert summary(report) == [("Copy", "Deployment", "Unknown")]
    assert "suspended" in report["memberError"]

    controllers.set_reachable("eu", False)
    controllers.forget_requests()
    report = failure(api()).json()
    assert report["recorded"][0] == recorded
    assert report["memberError"] == "eu is not Ready: Unreachable"
    assert controllers.eu.requests == []


def test_a_failed_hook_is_shown(chart, controllers, api):
    controllers.faults["migrate:2"] = "crashes"
    chart.install(web(1), hook(1), rollout={"stages": [CANARY]})
    chart.upgrade(web(2), hook(2), seconds=60)
    assert summary(failure(api()).json()) == [("Hook", "Job", "Degraded")]


def test_a_failed_check_is_shown(chart, controllers, api):
    controllers.faults["smoke:1"] = "crashes"
    smoke = {"name": "smoke", "job": {"spec": hook(1, name="smoke")["spec"]}}
    chart.install(web(1), rollout={"stages": [CANARY | {"checks": [smoke]}]})
    assert summary(failure(api()).json()) == [("Check", "Job", "Degraded")]


def test_refusals_reveal_nothing(chart, api):
    chart.install(web(1))
    for policy, cluster, status in (
        ("Propagation/shop/none", "eu", 404),
        ("Propagation/bank/none", "eu", 403),
        ("ClusterPropagation/none", "eu", 403),
        ("ClusterPropagation/shop/none", "eu", 400),
        ("nonsense", "eu", 400),
        (POLICY, "ap", 400),
        (POLICY, "hub", 400),
    ):
        assert failure(api(), cluster, policy).status_code == status
