"""The parts of a chart, and a policy that releases them."""

from tests.support import objects

MIGRATION = "pre-install,pre-upgrade"


def annotated(obj, annotations):
    return obj | {"metadata": obj["metadata"] | {"annotations": annotations}}


def as_hook(obj, events, weight=0, deleted="before-hook-creation"):
    values = {"hook": events, "hook-weight": str(weight), "hook-delete-policy": deleted}
    return annotated(obj, {f"helm.sh/{name}": value for name, value in values.items()})


def hook(namespace, name, events, tag="done", **options):
    """A Job that has one Pod, whose image is `name:tag`."""
    job = objects.job(namespace, name, backoffLimit=0)
    job["spec"]["template"]["spec"]["containers"][0]["image"] = f"{name}:{tag}"
    return as_hook(job, events, **options)


def workload(namespace, name, tag, make=objects.deployment):
    return make(namespace, name, containers=[objects.container(name, image=f"{name}:{tag}")])


def image_of(obj):
    return obj["spec"]["template"]["spec"]["containers"][0]["image"]


class App:
    """Each release replaces the manifests in a ConfigMap. The first also creates the policy."""

    def __init__(self, ferry, namespace, name="policy", is_cluster_wide=False, **spec):
        self._ferry, self._namespace, self._name = ferry, namespace, name
        store = objects.stored(namespace, name=name)
        home = "" if is_cluster_wide else namespace
        self.policy = objects.from_manifests(home, store, name=name, **spec)

    def release(self, *manifests):
        hub, store = self._ferry.hub, objects.stored(self._namespace, *manifests, name=self._name)
        if hub.get(store):
            hub.replace(store)
        else:
            hub.create(store)
        if not hub.get(self.policy):
            hub.create(self.policy)

    def steer(self, verb):
        self._ferry.cli("rollout", verb, f"propagation/{self._name}", "-n", self._namespace)

    def steps(self):
        """By cluster: the step that it is at."""
        recorded = self._ferry.hub.get(self.policy)["status"]["steps"]
        return {each["name"]: each["step"] for each in recorded}
