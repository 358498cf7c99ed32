"""An app of several manifests on the clusters of the `controllers` fixture."""

from kubeferry.kinds.patches import merge_patch
from tests.support import objects
from tests.support.controllers import MEMBERS

CANARY = {"name": "canary", "clusters": ["eu"]}
PROD = {"name": "prod", "clusters": ["us"], "approval": True}


def web(tag, name="web", **annotations):
    made = objects.deployment("shop", name, [objects.container(image=f"{name}:{tag}")])
    return merge_patch(made, {"metadata": {"annotations": annotations}} if annotations else {})


def hook(tag, events="pre-install,pre-upgrade", name="migrate"):
    annotated = {"metadata": {"annotations": {"helm.sh/hook": events}}}
    return merge_patch(objects.job("shop", name), annotated | objects.with_image(tag, name))


class Chart:
    """What a user does to the manifests and their policy, and then sees."""

    def __init__(self, controllers):
        self._controllers, self._hub = controllers, controllers.hub
        self.policy, self._clusters = None, ()

    def install(self, *manifests, clusters=("eu", "us"), **spec):
        store = objects.stored("shop", *manifests)
        self.policy = objects.from_manifests("shop", store, clusters=clusters, **spec)
        self._clusters = clusters
        self._controllers.apply(store, self.policy)

    def upgrade(self, *manifests, seconds=5):
        store = objects.stored("shop", *manifests)
        self._hub.edit(store, {"data": store["data"]})
        self._controllers.run(seconds)

    def configure(self, **spec):
        self._controllers.edit(self.policy, {"spec": spec})

    def approve(self, value):
        self._annotate("approve", value)

    def request(self, value):
        self._annotate("rollout-request", value)

    def tags(self, name="web"):
        copies = (self._controllers.clusters[it].get(web(0, name)) for it in self._clusters)
        return [each and objects.image_of(each).partition(":")[2] for each in copies]

    def runs(self, cluster="eu"):
        return [image for name, image in self._controllers.job_runs if name == cluster]

    @property
    def status(self):
        return self._hub.get(self.policy)["status"]

    @property
    def phase(self):
        return self.status["rollout"]["phase"]

    @property
    def message(self):
        return next(it["message"] for it in self.status["conditions"] if it["type"] == "Ready")

    @property
    def reason(self):
        return self._controllers.reason(self.policy)

    @property
    def written(self):
        """The members that were written to since `forget_requests`."""
        return [name for name in MEMBERS if self._controllers.clusters[name].writes]

    def _annotate(self, name, value):
        annotations = {f"kubeferry.dev/{name}": value}
        self._controllers.edit(self.policy, {"metadata": {"annotations": annotations}})
