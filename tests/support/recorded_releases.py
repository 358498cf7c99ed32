"""The releases that `recording` leaves in each state that an upgrade has to take up."""

import yaml

from tests.support import objects
from tests.support.objects import configmap, deployment, from_manifests, namespace, secret

STAGES = [{"name": "canary", "clusters": ["eu"]}, {"name": "prod", "approval": True}]
CLUSTERS = ["eu", "local"]


def release(ferry, member):
    ferry.cli("join", "local", "--member-context", ferry.hub.name)
    ferry.hub.create(namespace("apps"))
    with_finished_hook(ferry, member)
    awaiting_approval(ferry)
    rolled_back(ferry)
    split(ferry, member)


def pack(ferry, name, *manifests):
    ferry.cli("pack", name, "-n", "apps", "-f", "-", input=yaml.safe_dump_all(manifests))


def place(ferry, name, clusters=CLUSTERS, **spec):
    return ferry.hub.create(
        from_manifests("apps", secret("apps", name), name=name, clusters=clusters, **spec)
    )


def approve(ferry, policy):
    ferry.reports(policy, "AwaitingApproval")
    metadata = policy["metadata"]
    words = f"{policy['kind']}/{metadata['name']}", "-n", metadata.get("namespace", "")
    ferry.cli("rollout", "approve", *words)
    ferry.reports(policy, "Synced")


def with_finished_hook(ferry, member):
    hook = objects.job("apps", "migrate", ttlSecondsAfterFinished=60)
    hook["metadata"]["annotations"] = {"helm.sh/hook": "pre-install,pre-upgrade"}
    pack(ferry, "hooked", hook, secret("apps", "password", {"password": "example"}))
    policy = place(ferry, "hooked", clusters=["eu"])
    done = [{"type": each, "status": "True"} for each in ("SuccessCriteriaMet", "Complete")]
    times = {"startTime": "2026-01-01T00:00:00Z", "completionTime": "2026-01-01T00:00:01Z"}
    member.set_status(member.awaits(hook), succeeded=1, conditions=done, **times)
    ferry.reports(policy, "Healthy", "Healthy")


def awaiting_approval(ferry):
    source = ferry.hub.create(configmap("apps", "fanned-out"))
    spec = {"targetNamespaces": {"names": ["team-a", "team-b"]}, "rollout": {"stages": STAGES}}
    resource = objects.named(source) | {"namespace": "apps"}
    policy = objects.propagation("", resource, name="fanned-out", clusters=CLUSTERS, **spec)
    approve(ferry, ferry.hub.create(policy))
    ferry.hub.patch(source, {"data": {"k": "second"}})
    ferry.reports(policy, "AwaitingApproval")


def rolled_back(ferry):
    # A finalizer is one of the fields that release 35b0c74 left out of a revision.
    good = configmap("apps", "rolled-back", metadata={"finalizers": ["example.com/audit"]})
    pack(ferry, "rolled-back", good)
    policy = place(ferry, "rolled-back", rollout={"stages": STAGES})
    approve(ferry, policy)
    pack(ferry, "rolled-back", good | {"data": {"not a key": "v"}})
    ferry.reports(policy, "RolledBack")


def split(ferry, member):
    web = deployment("apps", replicas=5)
    pack(ferry, "split", web)
    weights = [{"clusters": ["eu"], "weight": 3}, {"clusters": ["local"], "weight": 2}]
    policy = place(ferry, "split", split=[{"weights": weights}])
    for cluster, count in ((member, 3), (ferry.hub, 2)):
        live = cluster.awaits(web, lambda live, count=count: live["spec"]["replicas"] == count)
        names = ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas")
        generation = live["metadata"]["generation"]
        cluster.set_status(web, observedGeneration=generation, **dict.fromkeys(names, count))
    ferry.reports(policy, "Synced")
    ferry.reports(policy, "Healthy", "Healthy")
