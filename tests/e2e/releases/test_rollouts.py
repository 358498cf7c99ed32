"""Staged rollouts, with real controllers on the members."""

import base64
import json
import os

import pytest

from tests.faults.settling import await_silence
from tests.support import objects
from tests.support.kube import Refused
from tests.support.objects import configmap, deployment, named, propagation, with_image
from tests.support.rollouts import ALL, CANARY, image, reaches, runs, staged, steer
from tests.support.waiting import PATIENCE, eventually


def revisions(hub, ns):
    found = hub.list(objects.secret("kubeferry-system"), "kubeferry.dev/revision")
    return [
        each
        for each in found
        if f"/{ns}/" in each["metadata"]["annotations"]["kubeferry.dev/policy"]
    ]


def test_a_bad_release_stops_at_the_canary_and_is_rolled_back(
    ferry, hub, eu, us, ap, ns, kubelets, quiet
):
    web, extra, data = deployment(ns), configmap(ns, "extra"), objects.claim(ns)
    selected = [
        named(web),
        objects.CONFIGMAPS,
        objects.type_of(data) | {"labelSelector": {"matchLabels": {"a": "b"}}},
    ]
    policy = propagation(ns, *selected, clusters=ALL, deletionPolicy="Delete")
    ferry.place(policy, web)
    ferry.gate(policy)
    with quiet(eu, us, ap):
        ferry.edit(
            policy,
            rollout={"stages": [CANARY, {"name": "none", "clusters": [], "allowEmpty": True}]},
        )
        reaches(hub, policy, "Complete", 1)

    with quiet(us, ap):
        hub.create(extra)
        hub.create(objects.claim(ns) | {"metadata": data["metadata"] | {"labels": {"a": "b"}}})
        hub.patch(web, {"spec": with_image("bad")["spec"] | {"progressDeadlineSeconds": 1}})
        assert "failed on eu" in ferry.gate(policy, expect=1).stderr
        reaches(hub, policy, "RolledBack", 2)
    runs(hub, policy, 1, 1, 1)
    assert (image(eu, web), image(hub, web)) == ("web:1", "web:bad")
    assert not eu.get(extra)
    assert "kubeferry.dev/orphaned-from" in eu.get(data)["metadata"]["annotations"]
    assert "failed on eu" in ferry.told(policy, "RollingBack")
    history = json.loads(steer(ferry, "history", ns, "-o", "json"))
    assert [each["outcome"] for each in history] == ["Complete", "RolledBack"]
    assert history[1]["change"].startswith("changed Deployment/web; added ConfigMap/extra")
    assert "RolledBack" in steer(ferry, "status", ns, "--watch", expect=1)

    hub.label(data, a=None)
    hub.patch(web, {"spec": with_image(2)["spec"] | {"progressDeadlineSeconds": 600}})
    ferry.gate(policy)
    assert [image(each, web) for each in (eu, us, ap)] == ["web:2"] * 3
    assert ap.get(extra)
    await_silence(lambda: {"hub": hub.writes()}, 1, PATIENCE)
    with quiet(hub):
        pass
    with quiet(eu, us, ap):
        ferry.edit(policy, rollout=None)
        assert "rollout" not in ferry.reports(policy, "Synced")
    assert not revisions(hub, ns)


def test_stages_wait_for_soak_approval_and_their_turn_and_outlive_everything(
    ferry, hub, eu, us, ap, ns, kubelets, forget
):
    web = deployment(ns)
    stages = [
        CANARY | {"soakSeconds": 3600},
        {"name": "prod", "approval": True, "maxConcurrent": "50%"},
    ]
    policy = staged(ns, named(web), stages=stages)
    ferry.place(policy, web, reason="Soaking")
    assert not us.get(web)
    since = hub.get(policy)["status"]["rollout"]["healthySince"]
    with ferry.stopped():
        ferry.redis.flushdb()
    forget()
    assert reaches(hub, policy, "Soaking", 1)["rollout"]["healthySince"] == since
    kubelets.stalled.add("eu")
    eu.delete(eu.list(objects.pod(ns))[0])
    assert "healthySince" not in reaches(hub, policy, "Progressing", 1)["rollout"]
    kubelets.stalled.clear()
    assert reaches(hub, policy, "Soaking", 1)["rollout"]["healthySince"] > since

    ferry.edit(policy, rollout={"stages": [CANARY, stages[1]]})
    reaches(hub, policy, "AwaitingApproval", 1)
    kubelets.stalled.add("ap")
    steer(ferry, "approve", ns)
    ap.awaits(web)
    ferry.resync()
    reaches(hub, policy, "Progressing", 1)
    runs(hub, policy, 1, None, 1)
    kubelets.stalled.clear()
    ferry.gate(policy)

    hub.patch(web, with_image(2))
    reaches(hub, policy, "AwaitingApproval", 2)
    runs(hub, policy, 2, 1, 1)
    us.patch(web, with_image("drift"))
    eventually(lambda: image(us, web) == "web:1")
    story = json.loads(ferry.cli("trace", "deploy/web", "-n", ns, "-o", "json").stdout)
    assert (story["clusters"][2]["revision"], "prod" in story["clusters"][2]["waitsFor"]) == (
        1,
        True,
    )
    preview = ferry.cli("diff", expect=1).output
    assert f"us: deployments.apps {ns}/web would be updated" in preview
    assert "eu: deployments" not in preview
    hub.patch(web, with_image(3))
    reaches(hub, policy, "AwaitingApproval", 3)
    runs(hub, policy, 3, 1, 1)
    steer(ferry, "undo", ns, "--to-revision=1")
    reaches(hub, policy, "RolledBack", 3)
    runs(hub, policy, 1, 1, 1)
    steer(ferry, "retry", ns)
    reaches(hub, policy, "AwaitingApproval", 3)
    hub.annotate(policy, {"kubeferry.dev/approve": "prod@3"})
    ferry.gate(policy)
    assert image(us, web) == "web:3"


def test_a_cluster_that_is_placed_during_a_rollout_gets_the_stable_revision(
    ferry, hub, eu, ap, ns, kubelets
):
    web = deployment(ns)
    policy = propagation(ns, named(web), clusters=["eu"], rollout={"stages": [CANARY]})
    ferry.place(policy, web)
    ferry.edit(policy, rollout={"stages": [CANARY | {"approval": True}]})
    hub.patch(web, with_image(2))
    reaches(hub, policy, "AwaitingApproval", 2)
    ferry.edit(policy, placement={"clusters": ["eu", "ap"]})
    ap.awaits(web)
    assert (image(eu, web), image(ap, web)) == ("web:1", "web:1")


def test_large_revisions_are_trimmed_and_a_lost_one_changes_nothing(
    ferry, hub, eu, us, ap, ns, quiet
):
    noise = [
        configmap(ns, f"c{n}", {"k": base64.b64encode(os.urandom(500_000)).decode()})
        for n in range(3)
    ]
    small, policy = configmap(ns), staged(ns, objects.CONFIGMAPS, revisionHistoryLimit=0)
    ferry.place(policy, small, *noise)
    parts = revisions(hub, ns)
    assert len(parts) == 2
    with quiet(eu, us, ap):
        hub.delete(parts[1])
        ferry.reports(policy, "RevisionLost")
        steer(ferry, "retry", ns)
        ferry.gate(policy)
    for each in noise:
        hub.delete(each)
    ferry.gate(policy)
    assert not any(map(ap.get, noise))
    eventually(lambda: len(revisions(hub, ns)) == 1)
    hub.delete(policy)
    hub.loses(policy)
    assert not revisions(hub, ns)


def test_a_slip_deletes_nothing_under_a_rollout(ferry, hub, eu, us, ap, ns, quiet):
    def labelled(app):
        return objects.CONFIGMAPS | {"labelSelector": {"matchLabels": {"app": app}}}

    source, policy = configmap(ns, labels={"app": "shop"}), staged(ns, labelled("shop"))
    ferry.place(policy, source)
    with quiet(eu, us, ap):
        ferry.edit(policy, resources=[labelled("shpo")])
        runs(hub, policy, 2, 1, 1)
        ferry.reports(policy, "PruneHeld")
        ferry.edit(policy, resources=[labelled("shop")])
        ferry.gate(policy)


def test_a_copy_is_orphaned_once_its_parent_is_rolled_out_too(ferry, hub, eu, ns):
    parent = objects.secret(ns, "parent")
    hub.create(parent)
    owner = {"apiVersion": "v1", "kind": "Secret", "name": "parent", "controller": True}
    child, policy = configmap(ns), staged(ns, objects.CONFIGMAPS)
    child["metadata"]["ownerReferences"] = [owner | {"uid": hub.get(parent)["metadata"]["uid"]}]
    ferry.place(policy, child)
    ferry.edit(policy, resources=[objects.CONFIGMAPS, named(parent)])
    ferry.gate(policy)
    assert "kubeferry.dev/orphaned-from" in eu.get(child)["metadata"]["annotations"]


def test_a_rollback_does_not_take_a_crd_back(ferry, hub, eu, ns, group):
    newer, store = objects.crd(group, versions=("v1", "v2")), objects.stored(ns, objects.crd(group))
    policy = objects.from_manifests(
        "", store, name=ns, clusters=["eu"], rollout={"stages": [CANARY | {"soakSeconds": 0}]}
    )
    ferry.place(policy, store)
    hub.patch(store, objects.stored(ns, newer, configmap(ns, data={"not a key": ""})))
    reaches(hub, policy, "RolledBack", 2)
    assert len(eu.get(newer)["spec"]["versions"]) == 2


@pytest.mark.parametrize(
    ("stages", "words"),
    [
        ([CANARY, CANARY], "a name of its own"),
        ([CANARY | {"maxConcurrent": "150%"}], "maxConcurrent"),
        ([CANARY | {"maxConcurrent": "half"}], "maxConcurrent"),
        ([CANARY | {"maxConcurrent": 0}], "maxConcurrent"),
    ],
)
def test_bad_stages_are_refused_when_applied(ferry, hub, ns, stages, words):
    with pytest.raises(Refused, match=words):
        hub.create(staged(ns, objects.CONFIGMAPS, stages=stages))


def test_watching_does_not_pass_on_the_revision_before_an_edit(ferry, hub, ap, ns):
    source = configmap(ns)
    ferry.place(staged(ns, named(source)), source)
    hub.patch(source, {"data": {"k": "edited"}})
    words = ("rollout", "status", "propagation/policy", "-n", ns, "--watch", "-ojson")
    report = json.loads(ferry.cli(*words).stdout)
    assert ap.get(source)["data"] == {"k": "edited"}
    assert (report["revision"], report["phase"]) == (2, "Complete")
