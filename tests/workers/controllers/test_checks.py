"""A cluster is verified only by checks that have passed, and each Job runs once."""

import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs

import pytest

from kubeferry.apis.tasks import CHECK_JOBS, CHECK_QUERY
from kubeferry.cli.reports.checks import check_line
from kubeferry.kinds.patches import merge_patch
from kubeferry.modes.propagation import stage_checks
from tests.support import objects
from tests.support.chart import CANARY, hook, web
from tests.support.controllers import _BACKGROUND
from workers.runtime.background import Done

QUERY = 'rate(errors{cluster="${cluster.name}"}[10s])'
SMOKE = {"name": "smoke", "job": {"spec": hook(1, name="smoke")["spec"]}}
TESTS = {"name": "tests", "helmTests": True}


@pytest.fixture
def metrics(controllers):
    """A server that answers each query with `values`, and notes the queries in `asked`."""
    served = SimpleNamespace(values=[0], asked=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
            served.asked.append((form["query"][0], self.headers["Authorization"]))
            result = [{"value": [0, str(each)]} for each in served.values]
            reply = {"status": "success", "data": {"resultType": "vector", "result": result}}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        served.check = {"name": "errors", "prometheus": {"url": url, "query": QUERY, "max": 0.01}}
        controllers._settings = replace(controllers._settings, allowed_urls=url)
        controllers.restart()
        yield served
        server.shutdown()


def release(chart, *checks, beside=(), stage=CANARY, **fields):
    """Installs revision 1 without checks, and starts revision 2 with them."""
    chart.install(web(1), rollout={})
    stages = [stage | {"checks": list(checks), **fields}]
    chart.configure(rollout={"stages": stages, "progressDeadlineSeconds": 60})
    chart.upgrade(web(2), *beside)


def result(chart):
    return chart.status["rollout"]["checks"][0]


def jobs(cluster):
    return [objects.image_of(each) for each in cluster.all("Job")]


def test_a_query_waits_for_its_range_and_passes_without_a_soak(chart, controllers, metrics):
    controllers.hub.add(objects.secret("shop", "prom", {"bearerToken": "token"}))
    release(chart, merge_patch(metrics.check, {"prometheus": {"secretRef": {"name": "prom"}}}))
    assert (chart.tags(), result(chart)["state"], metrics.asked) == (["2", "1"], "Pending", [])
    controllers.run(15)
    assert (chart.phase, chart.tags()) == ("Complete", ["2", "2"])
    assert metrics.asked == [('rate(errors{cluster="eu"}[10s])', "Bearer token")]
    assert str(check_line(result(chart))) == "check errors: Passed on eu, 0 (max 0.01)"
    controllers.forget_requests()
    controllers.run(100)
    assert (controllers.hub.writes, len(metrics.asked)) == ([], 1)


def test_the_end_of_the_soak_is_measured_whatever_the_interval(chart, controllers, metrics):
    release(chart, metrics.check | {"intervalSeconds": 600}, soakSeconds=30)
    controllers.run(15)
    assert (chart.phase, result(chart)["state"]) == ("Soaking", "Passed")
    metrics.values = [0, "+Inf"]
    controllers.run(25)
    assert (chart.phase, chart.tags()) == ("RolledBack", ["1", "1"])
    assert "check errors failed: inf, the worst of 2 series, is outside max 0.01" in chart.message


def test_a_counted_failure_outlives_redis_and_a_retry_forgets_it(chart, controllers, metrics):
    metrics.values = [0.5]
    release(chart, metrics.check | {"intervalSeconds": 600, "failureLimit": 1})
    controllers.run(20)
    assert (chart.phase, result(chart)["failures"]) == ("Progressing", 1)
    controllers.restart()
    controllers.run(20)
    assert (chart.phase, result(chart)["value"], len(metrics.asked)) == ("RolledBack", "0.5", 2)
    metrics.values = [0]
    chart.request("retry")
    controllers.run(15)
    assert chart.phase == "Complete"


@pytest.mark.parametrize(("values", "state"), [([0], "SUCCESS"), ([1], "SUCCESS"), ([], "FAILURE")])
def test_a_query_fails_in_flower_if_it_measures_nothing(chart, controllers, metrics, values, state):
    metrics.values = values
    release(chart, metrics.check)
    controllers.run(15)
    assert controllers.task_results[CHECK_QUERY].state.name == state


def test_a_job_that_cannot_run_fails_in_flower(chart, controllers):
    release(chart, TESTS)
    result = controllers.task_results[CHECK_JOBS]
    assert (result.state.name, result.summary.split(":")[0]) == ("FAILURE", "tests")


def test_unknown_pauses_at_the_deadline_which_the_range_does_not_use(chart, controllers, metrics):
    metrics.values = []
    release(chart, merge_patch(metrics.check, {"prometheus": {"query": "rate(errors[2m])"}}))
    controllers.run(130)
    assert (chart.phase, result(chart)["state"]) == ("Progressing", "Unknown")
    controllers.run(70)
    assert (chart.phase, chart.tags()) == ("Paused", ["2", "1"])
    assert "check errors was Unknown on eu for 60 s: the query gave no series" in chart.message


@pytest.mark.parametrize(("value", "tag"), [(0, "2"), (1, "1")])
def test_a_cluster_that_catches_up_soaks_and_is_checked(chart, controllers, metrics, value, tag):
    chart.install(web(1), rollout={})
    stage = {"name": "all", "maxUnavailable": 1, "soakSeconds": 20, "checks": [metrics.check]}
    chart.configure(rollout={"stages": [stage]})
    controllers.set_reachable("us", False)
    chart.upgrade(web(2))
    controllers.run(30)
    assert (chart.phase, chart.tags()) == ("Complete", ["2", "1"])
    controllers.set_reachable("us", True)
    controllers.run(15)
    assert (chart.reason, chart.tags()) == ("Progressing", ["2", "2"])
    metrics.values = [value]
    controllers.run(15)
    assert (chart.tags()[1], chart.reason == "RolledBack") == (tag, bool(value))
    assert chart.reason != "Progressing"


@pytest.mark.parametrize(
    ("check", "words"),
    [
        ({"prometheus": {"url": "https://a.invalid", "query": "rate(", "max": 1}}, "PromQL"),
        ({"prometheus": {"url": "http://a.invalid", "query": "a", "max": 1}}, "not allowed"),
        ({"job": SMOKE["job"] | {"namespace": "other"}}, "only in shop"),
        ({"job": {"spec": {"template": {"spec": []}}}}, "needs template.spec.containers"),
        ({"job": {"spec": SMOKE["job"]["spec"] | {"completions": 0}}}, "runs no Pod"),
        ({"job": {"spec": {"template": {"spec": {"containers": [{"image": "a"}]}}}}}, "Never or"),
        ({"prometheus": {"url": "https://a.invalid/api/v1", "query": "a", "max": 1}}, "without"),
        ({"helmTests": False}, "must be true"),
    ],
)
def test_a_broken_check_is_reported_before_a_release_needs_it(chart, check, words):
    chart.install(web(1), rollout={"stages": [CANARY | {"checks": [{"name": "a"} | check]}]})
    assert (chart.reason, chart.tags()) == ("InvalidCheck", [None, None])
    assert words in chart.message


def test_a_job_runs_once_whenever_redis_is_lost_and_is_then_deleted(chart, controllers):
    controllers.restarts_when = lambda: (len(controllers.job_runs), len(jobs(controllers.eu)))
    release(chart, SMOKE, soakSeconds=10)
    controllers.run(10)
    controllers.restart()
    controllers.run(30)
    assert (chart.phase, chart.runs(), chart.runs("us")) == ("Complete", ["smoke:1"], [])
    assert (jobs(controllers.eu), chart.status.get("checkFootprint")) == ([], None)


def test_a_failed_job_stays_until_a_retry_or_the_policys_deletion(chart, controllers):
    controllers.faults["smoke:1"] = "crashes"
    release(chart, SMOKE)
    controllers.run(30)
    assert (chart.phase, jobs(controllers.eu)) == ("RolledBack", ["smoke:1"])
    assert "check smoke failed: Job shop/check-smoke-" in chart.message
    chart.request("retry")
    controllers.run(10)
    assert (chart.runs(), jobs(controllers.eu)) == (["smoke:1"] * 2, ["smoke:1"])

    [inherited] = controllers.eu.all("Job")
    marks = {name: inherited["metadata"][name] for name in ("labels", "annotations")}
    controllers.eu.add(merge_patch(objects.job("shop", "theirs"), {"metadata": marks}))
    controllers.hub.start_deleting(chart.policy)
    controllers.run(10)
    assert controllers.hub.get(chart.policy) is None
    assert [each["metadata"]["name"] for each in controllers.eu.all("Job")] == ["theirs"]


def test_a_cluster_that_joins_under_the_canarys_name_runs_its_checks(chart, controllers):
    chart.install(web(1), rollout={})
    stages = [CANARY | {"checks": [SMOKE]}, {"name": "prod", "approval": True}]
    chart.configure(rollout={"stages": stages})
    chart.upgrade(web(2), seconds=20)
    assert (chart.phase, chart.runs()) == ("AwaitingApproval", ["smoke:1"])
    with controllers.unjoined("eu"):
        controllers.faults["smoke:1"] = "crashes"
    assert (chart.phase, chart.runs()) == ("RolledBack", ["smoke:1"] * 2)


def test_a_failed_test_that_an_unjoin_left_behind_is_replaced(chart, controllers):
    controllers.faults["probe:1"] = "crashes"
    release(chart, TESTS, beside=[hook(1, "test", "probe")])
    controllers.run(20)
    with controllers.unjoined("eu"):
        assert jobs(controllers.eu) == ["probe:1"]
    chart.upgrade(web(2), hook(2, "test", "probe"), seconds=20)
    assert (chart.phase, chart.runs()) == ("Complete", ["probe:1", "probe:2"])


def test_a_job_that_hangs_fails_at_the_deadline(chart, controllers):
    controllers.faults["smoke:1"] = "hangs"
    release(chart, SMOKE)
    controllers.run(80)
    assert chart.phase == "RolledBack"
    assert "check smoke did not finish within 60 s" in chart.message


def stop_tasks(monkeypatch, *names):
    for name in names:
        monkeypatch.setitem(_BACKGROUND, name, lambda *_: Done("lost"))


@pytest.mark.parametrize(("kind", "works_for"), [("query", 0), ("query", 15), ("job", 15)])
def test_a_task_that_stops_answering_pauses_the_rollout(
    chart, controllers, metrics, monkeypatch, kind, works_for
):
    controllers.faults["smoke:1"] = "hangs"
    if not works_for:
        stop_tasks(monkeypatch, CHECK_QUERY)
    release(chart, metrics.check if kind == "query" else SMOKE, soakSeconds=30)
    controllers.run(works_for)
    stop_tasks(monkeypatch, CHECK_QUERY, CHECK_JOBS)
    controllers.run(200)
    assert (chart.phase, chart.tags()) == ("Paused", ["2", "1"])
    assert "gave no result on eu for 60 s" in chart.message


def test_a_job_that_is_deleted_while_it_runs_is_not_run_again(chart, controllers):
    controllers.faults["smoke:1"] = "hangs"
    release(chart, SMOKE)
    controllers.eu.remove(controllers.eu.all("Job")[0])
    controllers.restart()
    controllers.run(80)
    assert (chart.phase, chart.runs()) == ("Paused", ["smoke:1"])


def test_helm_tests_run_by_weight_after_what_they_need_and_get_overrides(chart, controllers):
    def annotated(obj, **notes):
        return merge_patch(obj, {"metadata": {"annotations": {"helm.sh/hook": "test", **notes}}})

    script = annotated(objects.configmap("shop", "script", {"run": "true"}))
    late = annotated(hook(1, name="a"), **{"helm.sh/hook-weight": "5"})
    controllers.faults["mirror.test/library/b:1"] = "hangs"
    chart.install(
        *(web(1), late, hook(1, "test", "b"), script),
        overrides=[{"target": {"kind": "Job"}, "images": [{"registry": "mirror.test"}]}],
        rollout={"stages": [CANARY | {"checks": [TESTS]}]},
    )
    assert (chart.runs(), bool(controllers.eu.get(script))) == (["mirror.test/library/b:1"], True)
    controllers.faults.clear()
    controllers.run(10)
    assert (chart.phase, chart.runs()[1:]) == ("Complete", ["mirror.test/library/a:1"])
    assert (jobs(controllers.eu), controllers.eu.get(script)) == ([], None)


def test_a_fix_to_only_a_test_is_released_and_runs(chart, controllers):
    controllers.faults["probe:1"] = "crashes"
    release(chart, TESTS, beside=[hook(1, "test", "probe")])
    controllers.run(20)
    assert chart.phase == "RolledBack"
    for tag in (2, 3):
        chart.upgrade(web(2), hook(tag, "test", "probe"), seconds=20)
        assert (chart.phase, chart.runs()[-1]) == ("Complete", f"probe:{tag}")
        assert chart.status["rollout"]["history"][-1]["change"] == "changed the Helm tests"


def test_a_test_that_no_check_runs_makes_no_revision(chart):
    chart.install(web(1), hook(1, "test", "probe"), rollout={})
    chart.upgrade(web(1), hook(2, "test", "probe"))
    assert (chart.status["rollout"]["revision"], chart.runs()) == (1, [])


def test_a_test_that_has_begun_is_its_revisions_whatever_the_manifests_say(chart, controllers):
    controllers.faults["a:1"] = "hangs"
    release(chart, TESTS, beside=[hook(1, "test", "a"), hook(1, "test", "b")])
    syncer = controllers._services.snapshot().syncers["Propagation/shop/policy"]
    chart.upgrade(web(2), hook(2, "test", "a"), seconds=0.1)
    live = controllers._services.snapshot().syncers["Propagation/shop/policy"].release.live
    found = stage_checks.tests_on(syncer.release.placed["eu"], live, syncer.release.latest, None)
    assert [objects.image_of(body) for _, body in found] == ["a:1", "b:1"]


@pytest.mark.parametrize(
    ("tests", "words"),
    [
        ([], "no Helm test"),
        ([merge_patch(hook(1, "test"), {"metadata": {"namespace": "other"}})], "not shop"),
        ([hook(1, "test", "theirs")], "is not this check's"),
    ],
)
def test_helm_tests_that_cannot_run_prove_nothing(chart, controllers, tests, words):
    controllers.eu.add(objects.job("shop", "theirs"))
    release(chart, TESTS, beside=tests)
    controllers.run(80)
    assert (chart.phase, chart.tags()) == ("Paused", ["2", "1"])
    assert words in chart.message
