"""Making and following rollouts on the three members of `tests/e2e/releases`."""

from tests.support.objects import propagation

ALL = ("eu", "us", "ap")
CANARY = {"name": "canary", "clusters": ["eu"]}


def staged(ns, *resources, stages=(CANARY,), **rollout):
    return propagation(ns, *resources, clusters=ALL, rollout={"stages": list(stages), **rollout})


def reaches(hub, policy, phase, revision):
    def is_there(it):
        rollout = it["status"]["rollout"]
        return (rollout["phase"], rollout["revision"]) == (phase, revision)

    return hub.awaits(policy, is_there)["status"]


def runs(hub, policy, *revisions):
    """Waits until the status says that eu, us and ap run these revisions."""

    def is_there(it):
        found = {each["name"]: each.get("revision") for each in it["status"]["clusters"]}
        assert tuple(map(found.get, ALL)) == revisions
        return True

    hub.awaits(policy, is_there)


def steer(ferry, verb, ns, *flags, expect=0):
    return ferry.cli("rollout", verb, "propagation/policy", "-n", ns, *flags, expect=expect).output


def image(cluster, web):
    return cluster.get(web)["spec"]["template"]["spec"]["containers"][0]["image"]
