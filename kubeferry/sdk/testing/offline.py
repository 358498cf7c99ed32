"""Runs a syncer on plain dicts, through the same guard as a worker does."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import cast

from kubeferry.apis.placement import Placement
from kubeferry.apis.policy import Policy
from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.selectors import Scope
from kubeferry.apis.settings import Settings
from kubeferry.core.keys import GVR, HUB, Key, Object, ResourceType
from kubeferry.engine.snapshot.clusters import ClusterIndex
from kubeferry.plugins.guard import GuardedSyncer
from kubeferry.sdk.context import Read, SyncerContext
from kubeferry.sdk.desired import Desired, DesiredCopy, PlanFailed, RenderError
from kubeferry.sdk.mode import Mode


@dataclass(frozen=True)
class SyncerRun:
    #: The body of each copy that should exist, by its cluster and its `namespace/name`.
    copies: Mapping[tuple[str, str], Object]
    #: The message of each problem in the policy, and of each copy or source that failed.
    errors: Sequence[str]
    warnings: Sequence[str]
    #: Everything that the syncer returned.
    desired: Sequence[Desired]


def run_syncer(
    mode: Mode,
    policy: Object,
    objects: Sequence[Object] = (),
    clusters: Mapping[str, Mapping[str, str]] | None = None,
) -> SyncerRun:
    """Runs the policy on these objects of the hub. `clusters` has each member's labels, by name.

    The hub serves the kinds of these objects, and no others. Unset, there is one member, `eu`.
    """
    kind = next(each for each in mode.kinds if each.name == policy["kind"])
    hub = _Hub(objects, {"eu": {}} if clusters is None else clusters)
    syncer = GuardedSyncer(mode.syncer, Policy(kind, policy), cast(SyncerContext, hub))
    keys = (key for key in hub.objects if any(each.covers(key) for each in syncer.declared.sources))
    desired = [each for key in keys for each in syncer.desired(key, cast(Read, hub))]
    failures = (each for each in desired if isinstance(each, RenderError | PlanFailed))
    return SyncerRun(
        {
            (it.target.cluster, it.target.path): it.body
            for it in desired
            if isinstance(it, DesiredCopy)
        },
        [*(each.message for each in syncer.checks.problems), *(each.message for each in failures)],
        syncer.checks.warnings,
        desired,
    )


class _Hub:
    """The public parts of a syncer's context and of its reads."""

    hub_id = "test"
    settings = Settings()

    def __init__(self, objects: Sequence[Object], labels: Mapping[str, Mapping[str, str]]) -> None:
        self.objects = {Key.of(HUB, _type_of(obj).gvr, obj): obj for obj in objects}
        self.clusters = {name: _member(name, each) for name, each in labels.items()}

    def __call__(self, key: Key) -> Object | None:
        return self.objects.get(key)

    def list(self, scope: Scope, metadata_only: bool = True) -> Sequence[Object]:
        found = (obj for key, obj in self.objects.items() if scope.selects(key, obj))
        return [{"metadata": obj["metadata"]} if metadata_only else obj for obj in found]

    def among(self, clusters: Collection[str]) -> Sequence[str]:
        return sorted(clusters)

    def select(self, placement: Placement) -> Sequence[Cluster]:
        return ClusterIndex(self.clusters, self.hub_id).select(placement)

    def find_type(
        self, api_version: str, test: Callable[[ResourceType], bool]
    ) -> ResourceType | None:
        types = (each for each in map(_type_of, self.objects.values()) if test(each))
        return next((each for each in types if each.gvr.api_version == api_version), None)

    def is_own_kind(self, gvr: GVR) -> bool:
        return False


def _type_of(obj: Object) -> ResourceType:
    """Guesses the plural as Kubernetes' own clients do when they cannot ask a server."""
    word = obj["kind"].lower()
    plural = word if word == "endpoints" else re.sub("y$", "ie", re.sub("s$", "se", word)) + "s"
    gvr = GVR.parse(f"{obj['apiVersion']}/{plural}")
    return ResourceType(gvr, obj["kind"], "namespace" in obj["metadata"])


def _member(name: str, labels: Mapping[str, str]) -> Cluster:
    status = {"clusterID": name, "conditions": [{"type": "Ready", "status": "True"}]}
    metadata = {"name": name, "labels": dict(labels)}
    return Cluster({"metadata": metadata, "spec": {"secretRef": {"name": name}}, "status": status})
