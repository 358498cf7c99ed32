"""Names what a cluster runs in a word, such as `v2.4.1` or `4f2a9c0`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

from kubeferry.apis import marks
from kubeferry.apis.remotecluster import Cluster
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import Object
from kubeferry.core.words import clipped
from kubeferry.modes.propagation import overrides
from kubeferry.modes.propagation.contents import Contents
from kubeferry.modes.propagation.sources import Source
from kubeferry.sources.inputs import RemoteEntry

#: The main workload is of the first of these types that the policy has. A new image changes the
#: health of each for a moment, so the policy's status is always written again.
WORKLOAD_TYPES = ("deployments.apps", "statefulsets.apps", "daemonsets.apps")
_VERSION_LABEL = "app.kubernetes.io/version"
_LONGEST, _DIGEST_DIGITS = 40, 7


class Versions:
    """The versions of one revision, or of the sources as they are on the hub."""

    def __init__(
        self,
        policy_name: str,
        contents: Contents,
        remote_entries: Sequence[RemoteEntry],
        on_hub: Sequence[Source] = (),
    ) -> None:
        self._policy_name = policy_name
        self._contents = contents
        self._remote_entries = remote_entries
        self._on_hub = on_hub
        self._main: dict[Contents, Source | None] = {}

    def on(self, cluster: Cluster) -> str:
        """Returns "" if nothing names a version."""
        view = self._contents.view_of(cluster)
        for entry in self._remote_entries:
            placement = entry.spec.placement
            if placement is None or placement.includes(view.name, view.labels):
                return clipped(of_entry(entry), _LONGEST)
        contents = self._contents.on(cluster)
        if contents and (main := self._main_workload(contents)):
            with suppress(BadInput):
                # As if from a Secret, so that no patch can copy a hidden value into the tag.
                namespace, is_stored = main.key.namespace, main.key.id in contents.stored
                body = overrides.overridden(
                    main.body, contents.overrides, view, namespace, is_stored
                )
                return clipped(of_workload(body), _LONGEST)
        return ""

    def most_common(self, clusters: Iterable[Cluster]) -> str:
        found = Counter(filter(None, map(self.on, clusters)))
        return max(found, key=found.__getitem__, default="")

    def _main_workload(self, contents: Contents) -> Source | None:
        """Prefers the workload that is named like the policy."""

        def rank(source: Source) -> tuple[bool, bool, int, str]:
            name, wanted = source.key.name, self._policy_name
            kind = WORKLOAD_TYPES.index(source.key.gvr.type)
            return name != wanted, wanted not in name, kind, source.key.path

        if contents not in self._main:
            stored = (it for it in contents.stored.values() if it.key.gvr.type in WORKLOAD_TYPES)
            workloads = [*(each.load() for each in stored if not each.is_hook), *self._on_hub]
            self._main[contents] = min(workloads, key=rank, default=None)
        return self._main[contents]


def of_entry(entry: RemoteEntry) -> str:
    """A branch and `latest` stay the same from one version to the next, so they name none."""
    if entry.version is None:
        return ""
    git, name = entry.spec.git, entry.version.name
    is_moving = name == "latest" or (git and not (git.tag or git.semver))
    return name if name and not is_moving else _short(entry.version.digest)


def of_workload(body: Object) -> str:
    """The body may be invalid, as no API server has checked a manifest yet."""
    with suppress(LookupError, TypeError, AttributeError):
        template = body["spec"]["template"]
        containers = template["spec"]["containers"]
        annotations = (template.get("metadata") or {}).get("annotations") or {}
        wanted = annotations.get(marks.DEFAULT_CONTAINER, body["metadata"]["name"])
        main = next((each for each in containers if each["name"] == wanted), containers[0])
        name, _, digest = main["image"].partition("@")
        tag = name.rpartition("/")[2].partition(":")[2]
        label = marks.labels(body).get(_VERSION_LABEL, "")
        return str((tag if tag != "latest" else "") or label or _short(digest) or tag)
    return ""


def _short(digest: str) -> str:
    return digest.partition(":")[2][:_DIGEST_DIGITS]
