"""Helm's hooks, with the real Job controller. Each run of a hook is one Pod."""

from datetime import datetime
from itertools import pairwise

import pytest

from tests.support import objects
from tests.support.charts import MIGRATION, App, as_hook, hook, image_of, workload
from tests.support.waiting import eventually

ROLLOUT = {"stages": [{"name": "canary", "clusters": ["eu"]}]}
either_way = pytest.mark.parametrize("spec", [{}, {"rollout": ROLLOUT}], ids=["plain", "staged"])


@pytest.fixture
def ran(kubelets):
    """Returns the images of the Pods that a cluster has started since the last call."""
    counted = []

    def since(cluster):
        runs = [it for it in kubelets.ran if it.key.cluster == cluster.name and it not in counted]
        counted.extend(runs)
        for earlier, later in pairwise(runs):
            if "job-name" in earlier.labels:
                assert earlier.ended_at <= later.seen_at, f"{later.images} did not wait"
        return [each.images[0] for each in runs]

    return since


def pods_of(cluster, job):
    metadata = job["metadata"]
    return cluster.list(objects.pod(metadata["namespace"]), f"job-name={metadata['name']}")


def deletion_time(cluster, obj):
    path = "/{namespace}/deployments/{name}".format(**obj["metadata"])
    (entry,) = (
        it for it in cluster.requests() if it["verb"] == "delete" and path in it["requestURI"]
    )
    return datetime.fromisoformat(entry["requestReceivedTimestamp"]).timestamp()


@either_way
def test_hooks_run_once_and_in_order_before_the_app(ferry, eu, us, ns, ran, forget, quiet, spec):
    seed = hook(ns, "seed", "pre-install", weight=5)
    backup = hook(ns, "backup", "pre-upgrade", weight=-1, deleted="hook-succeeded")
    settings = as_hook(objects.configmap(ns), MIGRATION, weight=-2)
    migrate = hook(ns, "migrate", MIGRATION, "1-done")
    app = App(ferry, ns, clusters=["eu"], **spec)
    app.release(workload(ns, "web", 1), seed, backup, settings, migrate)
    ferry.gate(app.policy)
    assert ran(eu) == ["migrate:1-done", "seed:done", "web:1"]
    assert eu.get(settings)

    migrate = hook(ns, "migrate", MIGRATION, "2-done")
    app.release(workload(ns, "web", 2), seed, backup, settings, migrate)
    ferry.gate(app.policy)
    assert ran(eu) == ["backup:done", "migrate:2-done", "web:2"]
    eu.loses(backup)
    assert eu.get(migrate)

    # For a cluster that comes later, the same release is an install.
    eventually(lambda: app.steps() == {"eu": "Done"})
    with quiet(eu):
        eu.delete(migrate)
        ferry.edit(app.policy, placement={"clusters": ["eu", "us"]})
        ferry.gate(app.policy)
        forget()
        ferry.gate(app.policy)
    assert (ran(eu), ran(us)) == ([], ["migrate:2-done", "seed:done", "web:2"])


@either_way
def test_a_failed_hook_stops_the_release_and_stays(ferry, eu, ns, ran, forget, spec):
    def chart(version, ending="done"):
        deleted = "hook-succeeded,hook-failed" if ending == "fail" else "before-hook-creation"
        return (
            workload(ns, "web", version),
            hook(ns, "backup", "pre-upgrade", weight=-1),
            hook(ns, "migrate", MIGRATION, f"{version}-{ending}", deleted=deleted),
        )

    web, _, migrate = chart(1)
    app, failure = App(ferry, ns, clusters=["eu"], **spec), "RolledBack" if spec else "HookFailed"
    app.release(*chart(1))
    ferry.gate(app.policy)
    assert ran(eu) == ["migrate:1-done", "web:1"]

    app.release(*chart(2, "fail"))
    assert "migrate" in ferry.gate(app.policy, expect=1).stderr
    ferry.reports(app.policy, failure)
    forget()
    assert "migrate" in ferry.reports(app.policy, failure)["message"]
    assert ran(eu) == ["backup:done", "migrate:2-fail"]
    assert (image_of(eu.get(web)), image_of(eu.get(migrate))) == ("web:1", "migrate:2-fail")
    assert [each["status"]["phase"] for each in pods_of(eu, migrate)] == ["Failed"]

    failed = eu.get(migrate)["metadata"]["uid"]
    app.steer("retry")
    eu.awaits(migrate, lambda it: it["metadata"]["uid"] != failed and it["status"]["failed"])
    ferry.reports(app.policy, failure)
    assert ran(eu) == ["migrate:2-fail"]

    app.release(*chart(3))
    ferry.gate(app.policy)
    assert ran(eu) == ["backup:done", "migrate:3-done", "web:3"]


def test_a_rollback_runs_rollback_hooks_and_no_other_job(ferry, eu, us, ns, kubelets, ran):
    def chart(version, tag):
        return (
            workload(ns, "web", tag),
            hook(ns, "migrate", MIGRATION, f"{version}-done"),
            hook(ns, "revert", "pre-rollback", f"{version}-done"),
            hook(ns, "after", "post-rollback", f"{version}-done"),
        )

    app = App(ferry, ns, rollout=ROLLOUT)
    app.release(*chart(1, 1))
    ferry.gate(app.policy)
    assert ran(eu) == ran(us) == ["migrate:1-done", "web:1"]

    kubelets.head_start = 600
    app.release(*chart(2, "bad"))
    ferry.reports(app.policy, "RolledBack")
    images = [each.images[0] for each in kubelets.ran][4:]
    assert images == ["migrate:2-done", "web:bad", "revert:1-done", "after:1-done"]
    assert image_of(eu.get(objects.deployment(ns))) == "web:1"
    assert ran(us) == []


@either_way
def test_delete_hooks_run_when_a_cluster_leaves_or_the_policy_goes(
    ferry, hub, eu, us, ns, kubelets, spec
):
    web = workload(ns, "web", 1)
    hooks = hook(ns, "drain", "pre-delete"), hook(ns, "after", "post-delete")
    app = App(ferry, ns, **spec)
    app.release(web, *hooks)
    ferry.gate(app.policy)

    ferry.edit(app.policy, placement={"clusters": ["eu"]})
    hub.awaits(app.policy, lambda it: it["status"]["footprint"]["clusters"] == ["eu"])
    assert eu.get(web)
    hub.delete(app.policy)
    hub.loses(app.policy)
    for cluster in (us, eu):
        _, drain, after = (it for it in kubelets.ran if it.key.cluster == cluster.name)
        assert (drain.images, after.images) == (["drain:done"], ["after:done"])
        assert drain.ended_at <= deletion_time(cluster, web) <= after.seen_at
        assert not any(map(cluster.get, (web, *hooks)))


def test_a_failed_delete_hook_keeps_the_app_until_it_is_deleted(ferry, hub, eu, ns, ran):
    web, drain = workload(ns, "web", 1), hook(ns, "drain", "pre-delete", "fail")
    app = App(ferry, ns, clusters=["eu"])
    app.release(web, drain)
    ferry.gate(app.policy)
    hub.delete(app.policy)
    hub.awaits(app.policy, lambda it: "delete the hook" in str(it["status"]["conditions"]))
    assert eu.get(web)
    eu.delete(drain)
    hub.loses(app.policy)
    assert (eu.get(web), ran(eu)) == (None, ["web:1", "drain:fail"])
