"""Releases from a real Git server, with the real Helm, to clusters in memory."""

import json

import pytest
import yaml

from kubeferry.core.keys import SYSTEM_NAMESPACE
from kubeferry.sources import stored
from kubeferry.sources.rendering.templates import Template
from scheduler.gauges import Gauges
from scripts.chart import CHART as CHART_FOLDER
from tests.support import objects
from tests.support.chart import CANARY, hook, web
from tests.support.fake_cluster import invalid
from tests.support.origins import GitServer
from tests.support.views import Views

PASSWORD = objects.secret("shop", "web")
CHART = {
    "Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0}",
    "values.yaml": "tag: 1",
    "templates/web.yaml": json.dumps(web("{{ .Values.tag }}")),
}
RANDOM = {
    "templates/secret.yaml": """\
apiVersion: v1
kind: Secret
metadata: {name: web}
stringData: {password: {{ .Values.password | default (randAlphaNum 16) | quote }}}
"""
}
STAGED = {"rollout": {"stages": [CANARY]}}


def files(folder, *manifests):
    return {f"{folder}/all.yaml": "\n---\n".join(map(json.dumps, manifests))}


def configs(count):
    return [objects.configmap("shop", f"conf-{number}") for number in range(count)]


class App:
    def __init__(self, controllers, chart, git):
        self.controllers, self.chart, self.git = controllers, chart, git

    def install(self, content, path=".", entry=None, clusters=("eu", "us"), **spec):
        self.git.commit(content)
        self.entry = {"git": {"url": self.git.url, "path": path}, "namespace": "shop"}
        self.entry |= {"intervalSeconds": 2} | (entry or {})
        policy = objects.propagation("", clusters=clusters, manifests=[self.entry], **spec)
        self.chart.policy, self.chart._clusters = policy, clusters
        self.controllers.apply(policy)

    def push(self, content, subject="Change the shop"):
        commit = self.git.commit(content, subject)
        self.controllers.run()
        return commit

    def passwords(self, names=("eu", "us")):
        return [self.controllers.clusters[it].get(PASSWORD)["data"]["password"] for it in names]

    @property
    def revision(self):
        return self.chart.status["rollout"]["revision"]

    @property
    def secrets(self):
        found = self.controllers.hub.all("Secret")
        return [each for each in found if each["metadata"]["name"].startswith("rendered-")]


@pytest.fixture
def app(controllers, chart, tmp_path):
    with GitServer(tmp_path / "git", tls=False) as git:
        yield App(controllers, chart, git)


@pytest.fixture
def renders(monkeypatch):
    """The release of each run of the renderer."""
    seen = []
    for each in Template.__subclasses__():
        if render := vars(each).get("render"):

            def counted(self, release, render=render):
                seen.append(release)
                return render(self, release)

            monkeypatch.setattr(each, "render", counted)
    return seen


def test_production_may_have_an_object_that_the_canary_lacks(app, chart, controllers):
    app.install(
        files("eu", web(1)) | files("us", web(1), web(1, "db")), "${cluster.name}", **STAGED
    )
    assert (chart.tags(), chart.tags("db"), chart.reason) == (["1", "1"], [None, "1"], "Synced")
    controllers.forget_requests()
    commit = app.push(files("us", web(1), web(2, "db")), "Upgrade the database")
    assert (chart.written, chart.tags("db"), chart.phase) == (["us"], [None, "2"], "Complete")
    entry = chart.status["rollout"]["history"][-1]
    assert (entry["origin"], entry["subject"]) == (f"main@sha1:{commit}", "Upgrade the database")
    assert entry["change"] == "changed Deployment/db"


def test_a_poll_writes_nothing_and_an_unrelated_commit_starts_no_revision(app, chart, controllers):
    app.install(files("app", web(1)), "app", **STAGED)
    controllers.forget_requests()
    app.git.requests.clear()
    controllers.run(3)
    assert (controllers.hub.writes, chart.written) == ([], [])
    assert 1 <= len(app.git.requests) <= 2
    commit = app.push({"README.md": "Hello"})
    assert (app.revision, chart.written) == (1, [])
    assert chart.status["manifests"][0]["origin"] == f"main@sha1:{commit}"


@pytest.mark.parametrize("spec", [{}, STAGED], ids=["at once", "staged"])
def test_a_broken_commit_changes_nothing_and_drift_is_still_repaired(app, chart, controllers, spec):
    app.install(files("app", web(1), web(1, "db")), "app", **spec)
    app.push({"app/all.yaml": "a: b\n c: d"})
    assert chart.reason == "RenderFailed"
    assert "app/all.yaml, line 2" in chart.status["manifests"][0]["message"]
    controllers.eu.remove(web(1))
    controllers.run()
    assert chart.tags() + chart.tags("db") == ["1"] * 4


def test_an_edit_whose_render_fails_is_not_applied_in_part(app, chart):
    app.install(files("app", web(1)), "app")
    overrides = [{"images": [{"tag": "2"}]}]
    typo = app.entry | {"git": app.entry["git"] | {"path": "ap"}}
    chart.configure(manifests=[typo], overrides=overrides)
    assert (chart.reason, chart.tags()) == ("RenderFailed", ["1", "1"])
    chart.configure(manifests=[app.entry])
    assert (chart.reason, chart.tags()) == ("Synced", ["2", "2"])


def test_a_rollback_needs_no_origin(app, chart, controllers):
    app.install(files("app", web(1)), "app", **STAGED)
    controllers.faults["web:2"] = "hangs"
    app.push(files("app", web(2), web(2, "extra")))
    app.git.intercept = lambda _: (503, {}, b"")
    controllers.faults["web:2"] = "crashes"
    controllers.restart()
    controllers.run(15)
    assert (chart.phase, chart.reason) == ("RolledBack", "FetchFailed")
    assert (chart.tags(), chart.tags("extra")) == (["1", "1"], [None, None])


def test_a_new_cluster_gets_the_stable_commit_after_a_rollback(app, chart, controllers):
    app.install(CHART | RANDOM, **STAGED)
    controllers.faults["web:2"] = "crashes"
    app.push({"values.yaml": "tag: 2"})
    chart.configure(placement={"clusters": ["eu", "us", "ap"]})
    assert objects.image_of(controllers.ap.get(web(1))) == "web:1"
    assert (app.revision, chart.phase) == (2, "RolledBack")
    assert len(set(app.passwords(("eu", "us", "ap")))) == 3


def test_joining_the_canary_again_does_not_retry_a_failed_release(app, chart, controllers):
    app.install(CHART | RANDOM, **STAGED)
    before, controllers.faults["web:2"] = app.passwords(), "crashes"
    app.push({"values.yaml": "tag: 2"})
    controllers.faults.clear()
    with controllers.unjoined("eu"):
        controllers.eu.remove(PASSWORD)
    assert (app.revision, chart.phase, chart.tags()) == (2, "RolledBack", ["1", "1"])
    assert app.passwords() == before


@pytest.mark.parametrize("has_release", [False, True], ids=["empty", "with a release to adopt"])
def test_another_cluster_of_the_same_name_gets_the_stable_commit_and_its_own_password(
    app, chart, controllers, has_release
):
    app.install(CHART | RANDOM, conflictPolicy="Adopt", **STAGED)
    before, controllers.faults["web:2"] = app.passwords(), "crashes"
    app.push({"values.yaml": "tag: 2"})
    controllers.faults.clear()
    with controllers.unjoined("eu"):
        controllers.eu.rebuild("other")
        if has_release:
            controllers.eu.add(objects.secret("shop", "web", {"password": "theirs"}))
    assert (app.revision, chart.phase, chart.tags()) == (2, "RolledBack", ["1", "1"])
    (password,) = app.passwords(["eu"])
    assert password not in before
    assert (password == "dGhlaXJz") == has_release


def test_a_cluster_keeps_its_password_while_another_has_its_name(app, chart, controllers):
    app.install(CHART | RANDOM, **STAGED)
    before = app.passwords()
    for cluster_id in ("other", controllers.eu.id):
        with controllers.unjoined("eu"):
            controllers.eu.rebuild(cluster_id)
    assert (app.revision, app.passwords()) == (1, before)


@pytest.mark.parametrize("limit", [10, 2], ids=["in the history", "no longer"])
def test_an_unjoined_cluster_keeps_its_password_while_a_revision_has_it(
    app, chart, controllers, limit
):
    app.install(CHART | RANDOM, rollout={"revisionHistoryLimit": limit})
    before = app.passwords()
    with controllers.unjoined("eu"):
        controllers.eu.remove(PASSWORD)
        chart.configure(placement={"clusters": ["us"]})
        for tag in (2, 3, 4, 5):
            app.push({"values.yaml": f"tag: {tag}"})
    chart.configure(placement={"clusters": ["eu", "us"]})
    assert (chart.tags(), app.passwords() == before) == (["5", "5"], limit == 10)


def test_a_new_cluster_gets_the_last_good_commit_while_the_latest_is_broken(
    app, chart, controllers
):
    app.install(files("app", web(1)), "app")
    app.push({"app/all.yaml": "{"})
    chart.configure(placement={"clusters": ["eu", "us", "ap"]})
    assert (controllers.holders(web(1)), chart.reason) == (["eu", "us", "ap"], "RenderFailed")


def test_a_large_removal_on_one_cluster_is_held(app, chart, controllers):
    app.install(files("eu", *configs(4)) | files("us", *configs(4)), "${cluster.name}")
    app.push(files("eu", *configs(3)) | files("us", *configs(1)))
    assert (chart.reason, controllers.holders(configs(4)[3])) == ("PruneHeld", ["us"])
    app.push(files("us", *configs(3)))
    assert (chart.reason, controllers.holders(configs(4)[3])) == ("Synced", [])


def test_passwords_outlive_upgrades_redis_and_the_stored_results(app, chart, controllers):
    app.install(CHART | RANDOM)
    first = app.passwords()
    controllers.restart()
    app.push({"values.yaml": "tag: 2"})
    controllers.hub.remove(*app.secrets)
    app.push({"values.yaml": "tag: 3"})
    assert (chart.tags(), app.passwords(), len(set(first))) == (["3", "3"], first, 2)
    chart.configure(manifests=[app.entry | {"helm": {"values": {"password": "mine"}}}])
    assert app.passwords() == ["bWluZQ=="] * 2


@pytest.mark.parametrize("reinstalled", [False, True], ids=["gone", "installed by another tool"])
def test_a_recreated_policy_has_the_password_of_the_volume_that_stayed(
    app, controllers, reinstalled
):
    app.install(CHART | RANDOM | files("templates", objects.claim("shop")))
    expected = app.passwords()
    controllers.hub.start_deleting(app.chart.policy)
    controllers.run()
    assert (controllers.hub.get(app.chart.policy), controllers.holders(PASSWORD)) == (None, [])
    if reinstalled:
        controllers.eu.add(objects.secret("shop", "web", {"password": "theirs"}))
        expected[0] = "dGhlaXJz"
    app.install({}, conflictPolicy="Adopt")
    assert app.passwords() == expected


def test_someone_elses_password_is_kept_once_it_is_adopted(app, chart, controllers):
    controllers.eu.add(objects.secret("shop", "web", {"password": "theirs"}))
    app.install(CHART | RANDOM)
    assert (chart.reason, chart.tags()) == ("WaitingToRender", [None, "1"])
    assert "conflictPolicy: Adopt" in chart.message
    chart.configure(conflictPolicy="Adopt")
    assert (chart.reason, app.passwords(["eu"])) == ("Synced", ["dGhlaXJz"])


def test_equal_clusters_share_a_render(app, controllers, renders):
    for name, tag in {"eu": "1", "us": "2", "ap": "2"}.items():
        controllers.edit_cluster(name, {"metadata": {"labels": {"tag": tag}}})
    helm = {"helm": {"values": {"tag": "${cluster.labels.tag}"}}}
    app.install(CHART, entry=helm, clusters=("eu", "us", "ap"))
    assert (app.chart.tags(), len(renders)) == (["1", "2", "2"], 2)
    app.controllers.restart()
    app.controllers.run()
    assert len(renders) == 2


def test_a_chart_is_an_upgrade_only_once_its_objects_change(app, chart):
    only_then = "{{ if .Release.IsUpgrade }}" + json.dumps(hook("up", "pre-upgrade")) + "{{ end }}"
    app.install(CHART | {"templates/hook.yaml": only_then})
    app.push({"values.yaml": "tag: 1\nunused: true"})
    assert chart.runs() == []
    app.push({"values.yaml": "tag: 2"})
    assert (chart.runs(), chart.tags()) == (["migrate:up"], ["2", "2"])


MODE = json.dumps(objects.configmap("shop", "mode", {"upgrade": "{{ .Release.IsUpgrade }}"}))


@pytest.mark.parametrize("how", ["rebuilt", "unjoined", "unplaced"])
def test_a_chart_that_tells_an_upgrade_starts_no_release_when_its_cluster_returns(
    app, chart, controllers, how
):
    app.install(CHART | {"templates/mode.yaml": MODE}, **STAGED)
    app.push({"values.yaml": "tag: 2"})
    controllers.faults["web:3"] = "crashes"
    app.push({"values.yaml": "tag: 3"})
    controllers.faults.clear()
    if how == "rebuilt":
        controllers.join_rebuilt("us")
    elif how == "unjoined":
        with controllers.unjoined("us"):
            controllers.us.rebuild(controllers.us.id)
    else:
        chart.configure(placement={"clusters": ["eu"]})
        chart.configure(placement={"clusters": ["eu", "us"]})
    controllers.run(20)
    assert (app.revision, chart.phase, chart.tags()) == (3, "RolledBack", ["2", "2"])


TELLING = CHART | RANDOM | {"templates/mode.yaml": MODE}
TELLING |= files("templates", hook(1, "pre-install", "setup"), hook(1, "pre-upgrade"))
SPECS = pytest.mark.parametrize("spec", [{}, {"rollout": {}}], ids=["at once", "rollout"])


def is_upgrade(member):
    return member.get(objects.configmap("shop", "mode"))["data"]["upgrade"] == "true"


@SPECS
@pytest.mark.parametrize("tag", [1, 2], ids=["installed", "upgraded"])
@pytest.mark.parametrize("how", ["unjoined", "orphaned"])
def test_a_cluster_that_returns_is_rendered_as_it_was(app, chart, controllers, spec, tag, how):
    app.install(TELLING, deletionPolicy="Orphan", **spec)
    if tag == 2:
        app.push({"values.yaml": "tag: 2"})
    before, runs = (app.passwords(), spec and app.revision), chart.runs("us")
    if how == "unjoined":
        with controllers.unjoined("us"):
            controllers.run()
    else:
        chart.configure(placement={"clusters": ["eu"]})
        chart.configure(placement={"clusters": ["eu", "us"]})
    controllers.run(20)
    assert (chart.reason, is_upgrade(controllers.us)) == ("Synced", tag == 2)
    assert (app.passwords(), spec and app.revision) == before
    # To take orphans back is an upgrade.
    assert chart.runs("us") == (runs if how == "unjoined" else ["setup:1", "migrate:1"])


@SPECS
def test_each_rebuilt_cluster_gets_an_install_and_its_own_password(app, chart, controllers, spec):
    app.install(TELLING, **spec)
    app.push({"values.yaml": "tag: 2"})
    passwords = app.passwords(["us"])
    for cluster_id in ("second", "third"):
        controllers.join_rebuilt("us", cluster_id)
        assert (chart.tags(), is_upgrade(controllers.us)) == (["2", "2"], False)
        passwords += app.passwords(["us"])
    assert len(set(passwords)) == 3
    with controllers.unjoined("us"):
        controllers.run()
    assert (is_upgrade(controllers.us), app.passwords(["us"])) == (False, passwords[2:])
    assert chart.runs("us") == ["setup:1", "migrate:1", "setup:1", "setup:1"]


@SPECS
def test_a_cluster_that_was_restored_from_a_backup_is_rendered_as_it_was(
    app, chart, controllers, spec
):
    app.install(TELLING, **spec)
    before, us = app.passwords(), controllers.us
    backup = [us.get(each) for each in (web(1), PASSWORD, objects.configmap("shop", "mode"))]
    us.rebuild("restored")
    for each in backup:
        us.add(each, "velero")
    controllers.edit_cluster("us", {"status": {"clusterID": "restored"}})
    controllers.run(20)
    assert (is_upgrade(us), chart.runs("us"), app.passwords()) == (False, ["setup:1"], before)


def test_values_that_are_reverted_after_a_return_are_an_upgrade(app, chart, controllers):
    app.install(TELLING)
    with controllers.unjoined("us"):
        controllers.run()
    for tag in (2, 1):
        app.push({"values.yaml": f"tag: {tag}"})
    assert (chart.tags(), is_upgrade(controllers.us)) == (["1", "1"], True)


def test_values_from_a_secret_are_followed_and_stay_out_of_errors(app, chart, controllers):
    values = objects.secret("shop", "values", {"values.yaml": "tag: 5"})
    source = {"helm": {"valuesFrom": [{"kind": "Secret", "name": "values"}]}}
    app.install(CHART, entry=source)
    assert chart.message.endswith("helm.valuesFrom: there is no Secret shop/values")
    controllers.apply(values)
    assert chart.tags() == ["5", "5"]
    app.push({"templates/fail.yaml": "{{ if .Values.key }}{{ fail .Values.key }}{{ end }}"})
    secret = objects.secret("shop", "values", {"values.yaml": "key: hunter22"})
    controllers.edit(values, {"data": secret["data"]})
    assert (chart.reason, chart.tags()) == ("RenderFailed", ["5", "5"])
    assert "hunter22" not in json.dumps(chart.status)


def test_a_member_that_quotes_a_value_from_a_secret_leaks_nothing(app, chart, controllers):
    controllers.apply(objects.secret("shop", "values", {"values.yaml": "key: hunter22"}))
    app.install(CHART, entry={"helm": {"valuesFrom": [{"kind": "Secret", "name": "values"}]}})
    refusal = invalid("data", "hunter22 is too long")
    controllers.clusters["eu"].fail("apply", refusal, "configmaps", times=99)
    conf = objects.configmap("shop", data={"key": "{{ .Values.key }}"})
    app.push({"templates/conf.yaml": json.dumps(conf)})
    assert "*** is too long" in chart.message
    assert "hunter22" not in json.dumps([chart.status, controllers.hub.all("Event")])


def test_the_alert_has_a_series_while_a_render_fails(app, chart, controllers):
    def series():
        gauges = Gauges(controllers._services)
        gauges.snapshot = controllers._services.snapshot()
        (found,) = (each for each in gauges.collect() if f"({each.name}[" in alert["expr"])
        return [(each.labels, each.value) for each in found.samples]

    alerts = yaml.safe_load((CHART_FOLDER / "files/alerts.yaml").read_text())["groups"][0]["rules"]
    (alert,) = (each for each in alerts if each["alert"] == "KubeferryManifestsFailing")
    app.install(CHART)
    assert series() == []
    app.push({"templates/web.yaml": "{{ oops }}"})
    assert series() == [({"policy": "ClusterPropagation/policy"}, 1)]
    app.push(CHART)
    assert series() == []


def test_other_values_are_not_masked_in_a_charts_error(app, chart):
    failing = {"templates/fail.yaml": '{{ fail "enable postgresql" }}'}
    app.install(CHART | failing, entry={"helm": {"values": {"database": "postgres"}}})
    assert chart.message.endswith("enable postgresql")


def test_large_results_take_several_secrets_which_go_with_the_policy(app, controllers, monkeypatch):
    monkeypatch.setattr(stored, "_PART_BYTES", 200)
    app.install(files("app", web(1)), "app")
    count = len(app.secrets)
    app.push(files("app", web(2)))
    assert app.chart.tags() == ["2", "2"]
    assert 1 < count - 1 <= len(app.secrets) <= count + 1
    assert {each["metadata"]["namespace"] for each in app.secrets} == {SYSTEM_NAMESPACE}
    controllers.hub.start_deleting(app.chart.policy)
    controllers.run()
    assert (app.secrets, controllers.holders(web(2))) == ([], [])


def test_split_refuses_replicas_that_differ_by_cluster(app, chart):
    three = objects.deployment("shop", replicas=3)
    app.install(files("eu", web(1)) | files("us", three), "${cluster.name}", split=[{}])
    assert chart.reason == "InvalidSplit"


def test_a_stored_entry_goes_only_to_its_clusters(chart, controllers):
    controllers.edit_cluster("us", {"metadata": {"labels": {"env": "prod"}}})
    controllers.hub.add(objects.stored("shop", web(1, "db"), name="prod"))
    chart.install(web(1), **STAGED)
    prod = {
        "kind": "ConfigMap",
        "name": "prod",
        "clusterSelector": {"matchLabels": {"env": "prod"}},
    }
    chart.configure(manifests=[{"kind": "ConfigMap", "name": "app"}, prod])
    assert chart.tags("db") == [None, "1"]
    controllers.edit_cluster("ap", {"metadata": {"labels": {"env": "prod"}}})
    chart.configure(placement={"clusters": ["eu", "us", "ap"]})
    assert controllers.holders(web(1, "db")) == ["us", "ap"]
    assert chart.status["rollout"]["revision"] == 2


def test_a_pending_diff_names_the_commit_and_hides_a_charts_secrets(app, controllers):
    leaky = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: dsn}
data: {url: "db://app:{{ .Values.password }}/v{{ .Values.tag }}", salt: {{ randAlphaNum 16 }}}
"""
    values, rotated = (
        objects.secret("shop", "values", {"values.yaml": f"password: {each}"})
        for each in ("first-secret", "second-secret")
    )
    controllers.hub.add(values)
    entry = {"helm": {"valuesFrom": [{"kind": "Secret", "name": "values", "key": "values.yaml"}]}}
    stages = [CANARY, {"name": "prod", "approval": True}]
    app.install(CHART | {"templates/dsn.yaml": leaky}, entry=entry, rollout={"stages": stages})
    approval = {"metadata": {"annotations": {"kubeferry.dev/approve": "prod@1"}}}
    controllers.edit(app.chart.policy, approval)
    controllers.edit(values, {"data": rotated["data"]})
    commit = app.push({"values.yaml": "tag: 2"})

    query = {"policy": "ClusterPropagation/policy", "revision": app.revision}
    diff = Views.of(controllers).get("/policy/pending-diff", **query)

    text, salt = (
        json.dumps(diff),
        controllers.us.get(objects.configmap("shop", "dsn"))["data"]["salt"],
    )
    assert (diff["version"], diff["groups"][0]["clusters"]) == (commit[:7], ["us"])
    assert "+  url: db://app:***/v2" in text
    assert [each for each in ("first-secret", "second-secret", salt) if each in text] == []
