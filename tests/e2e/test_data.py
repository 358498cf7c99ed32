"""No deletion takes data along, on a member whose garbage collector is running."""

import pytest

from tests.support import objects, tenants
from tests.support.kube import Kube
from tests.support.objects import claim, manifest, named, propagation, statefulset, type_of
from tests.support.waiting import eventually


def uid(obj):
    assert "deletionTimestamp" not in obj["metadata"]
    return obj["metadata"]["uid"]


def test_a_namespace_is_held_while_it_has_another_policys_claim(ferry, hub, eu, ns):
    namespace = hub.label(objects.namespace(ns), site=ns)
    selected = type_of(namespace) | {"labelSelector": {"matchLabels": {"site": ns}}}
    outer = propagation("", selected, name=ns, clusters=["eu"], deletionPolicy="Delete")
    ferry.place(outer)
    ferry.place(propagation(ns, named(claim(ns)), clusters=["eu"]), claim(ns))
    before = uid(eu.get(claim(ns)))

    hub.label(namespace, site=None)
    message = ferry.reports(outer, "PruneHeld")["message"]
    assert f"would also delete persistentvolumeclaims {ns}/data" in message
    ferry.cli("resync", "--prune", "--wait")
    ferry.reports(outer, "NothingSelected")
    assert uid(eu.get(claim(ns))) == before
    assert "kubeferry.dev/orphaned-from" in eu.get(namespace)["metadata"]["annotations"]


def test_recreating_a_statefulset_keeps_its_claims_and_pods(ferry, hub, eu, ns):
    source = statefulset(ns)
    policy = propagation(ns, named(source), clusters=["eu"], immutablePolicy="Recreate")
    ferry.place(policy, source)
    kept = [claim(ns, "data-db-0"), objects.pod(ns, "db-0")]
    before = [
        uid(eu.awaits(each, lambda live: live["metadata"]["ownerReferences"])) for each in kept
    ]
    earlier = uid(eu.get(source))

    path = "/spec/volumeClaimTemplates/0/spec/resources/requests/storage"
    ferry.edit(policy, overrides=[{"jsonPatch": [objects.replace_op(path, "2Gi")]}])
    recreated = uid(eu.awaits(source, lambda live: uid(live) != earlier))
    for each in kept:
        eu.awaits(each, lambda live: live["metadata"]["ownerReferences"][0]["uid"] == recreated)
    assert [uid(eu.get(each)) for each in kept] == before


def test_deleting_a_policy_orphans_a_volume_and_its_pvc(ferry, hub, eu, ns):
    spec = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"]}
    volume = manifest("v1", "PersistentVolume", "", ns, spec=spec | {"hostPath": {"path": "/d"}})
    volume["spec"]["storageClassName"] = ns
    sources = [volume, claim(ns, storageClassName=ns)]
    resources = [named(volume), named(claim(ns)) | {"namespace": ns}]
    policy = propagation("", *resources, name=ns, clusters=["eu"])
    ferry.place(policy, *sources)
    before = [uid(eu.get(each)) for each in sources]
    hub.delete(policy)
    hub.loses(policy)
    assert [uid(eu.get(each)) for each in sources] == before


@pytest.mark.parametrize("spec", [{}, {"rollout": {"stages": [{"name": "all"}]}}])
def test_keep_on_a_deleted_source_outlasts_a_suspension_and_redis(ferry, hub, eu, ns, spec):
    kept, other, staying = (objects.configmap(ns, name) for name in ("kept", "other", "staying"))
    policy = propagation(ns, type_of(kept), clusters=["eu"], **spec)
    ferry.place(policy, kept, other, staying)
    hub.patch(policy, {"spec": {"suspend": True}})
    ferry.reports(policy, "Suspended")
    hub.patch(kept, {"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}})
    hub.delete(kept)
    hub.delete(other)
    hub.awaits(policy, lambda live: live["status"].get("keptSources"))
    ferry.redis.flushdb()

    hub.patch(policy, {"spec": {"suspend": False}})
    eu.loses(other)
    eu.awaits(kept, lambda live: "kubeferry.dev/orphaned-from" in live["metadata"]["annotations"])


def test_a_job_that_expires_on_the_hub_runs_to_its_end_on_a_member(ferry, hub, eu, ns):
    def finish(cluster):
        (pod,) = eventually(lambda: cluster.list(objects.pod(ns)))
        cluster.set_status(pod, phase="Succeeded")

    job = objects.job(ns, ttlSecondsAfterFinished=0)
    policy = propagation(ns, type_of(job), clusters=["eu"])
    ferry.place(policy, job)
    finish(hub)
    hub.loses(job)
    assert "has to finish first" in ferry.reports(policy, "Withdrawing")["message"]
    assert uid(eu.get(job))
    finish(eu)
    eu.loses(job)


def test_the_claims_of_a_tenant_that_is_rebuilt_empty_are_held(ferry, sandbox, hub, audited, ns):
    ferry.grant("tenants", ["node.k8s.io"])
    policy, join = tenants.policy("rebuilt"), ("join", "rebuilt", "--role=tenant")
    with sandbox.extra_clusters(audited("before"), audited("after")):
        before, after = (Kube(sandbox, name) for name in ("before", "after"))
        ferry.cli(*join, "--member-context=before")
        before.create(objects.namespace(ns))
        before.create(claim(ns))
        (copy,) = eventually(lambda: hub.list(type_of(claim(ns)), "kubeferry.dev/tenant=rebuilt"))
        ferry.reports(policy, "Synced")

        ferry.cli(*join, "--member-context=after")
        ferry.reports(policy, "PruneHeld")
        # The backup is restored, which gives each object a new UID.
        after.create(objects.namespace(ns))
        after.create(claim(ns))
        eventually(lambda: "earlier source" in ferry.reports(policy, "PruneHeld")["message"])
        ferry.resync()
        assert uid(hub.get(copy)) == uid(copy)
        ferry.cli("unjoin", "rebuilt", "--withdraw")
        assert uid(hub.get(copy)) == uid(copy)
        home = objects.namespace(copy["metadata"]["namespace"])
        assert uid(hub.get(home))
    hub.delete(home)
    hub.loses(copy)
