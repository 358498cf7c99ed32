"""Applies `split` to a policy: which of its sources are split, and what their shares are now."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from jsonpointer import resolve_pointer

from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.split import Shares
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.hashing import digest
from kubeferry.core.keys import CRDS, GVR, HUB, Key, Object, ResourceType
from kubeferry.kinds import patches
from kubeferry.kinds.rules import is_custom, rules_for
from kubeferry.modes.propagation import overrides
from kubeferry.modes.propagation.contents import LiveContents
from kubeferry.modes.propagation.sources import Source, StoredSource
from kubeferry.modes.propagation.types import PropagationSpec, Split
from kubeferry.releases import shares
from kubeferry.releases.apportion import MAX_REPLICAS
from kubeferry.releases.rebalancing import SplitSource
from kubeferry.sdk.checks import Checks
from kubeferry.sdk.desired import Skip

_REPLICAS = "/spec/replicas"


class Splitting:
    def __init__(
        self,
        checks: Checks,
        spec: PropagationSpec,
        placed: Mapping[str, Cluster],
        live: LiveContents,
        types: Iterable[ResourceType],
    ) -> None:
        self._checks = checks
        self._splits = spec.split
        self.is_used = bool(spec.split)
        self._placed = placed
        self._live = live
        stored = checks.policy.status.get("shares", ()) if spec.split else ()
        #: By source ID.
        self.recorded = {each["source"]: Shares.load(each, "status.shares") for each in stored}
        #: By type: the pointer to the replicas, for each scalable type that a `split` entry
        #: targets.
        self._pointers: dict[str, str] = {}
        problems = len(checks.problems)
        for number, split in enumerate(spec.split):
            self._check(f"spec.split[{number}]", split, spec, list(types))
        #: No existing copy is changed while an entry is invalid.
        self.is_invalid = len(checks.problems) > problems

    def is_split(self, gvr: GVR) -> bool:
        return gvr.type in self._pointers

    def divides(self, source: Source) -> bool:
        return self._split_for(source) is not None

    @property
    def digest(self) -> str:
        states = [
            [each.spec.scheduling, each.spec.suspend, each.is_ready]
            for each in self._placed.values()
        ]
        return digest([list(self.recorded.values()), states]) if self._splits else ""

    @property
    def frozen(self) -> dict[str, str]:
        """The clusters that have left the placement, and whose replicas have not moved yet."""
        return {
            each.name: f"its replicas of {Key.from_id(source, 'v1').path} move first"
            for source, recorded in self.recorded.items()
            for each in recorded.clusters
            if self._placed and each.name not in self._placed and each.replicas
        }

    def shares_of(self, source: Source, live: Source | Skip) -> Shares | None:
        """Returns the source's shares. The total comes from `live`, even during a rollout."""
        if (split := self._split_for(source)) is None:
            return None
        before = self.recorded.get(source.key.id) or Shares(source=source.key.id)
        is_gone = isinstance(live, Skip) and before.clusters
        # If the source no longer sets its replicas, the recorded total stays.
        unset = before.total if before.clusters and before.total else 1
        counted = live if isinstance(live, Source) else source
        total = before.total if is_gone else self._total(counted, unset)
        return shares.divide(split, total, self._placed, before)

    def with_replicas(self, key: Key, body: Object, count: int | None) -> Object:
        patch: Any = count
        for name in reversed(self._pointers[key.gvr.type].split("/")[1:]):
            patch = {name: patch}
        return dict(patches.merge_patch(body, patch))

    def without_replicas(self, source: Source) -> Object:
        return (
            self.with_replicas(source.key, source.body, None)
            if self._split_for(source)
            else source.body
        )

    def digest_without_replicas(self, stored: StoredSource) -> str:
        if not self.is_split(stored.key.gvr):
            return stored.content_digest
        source = stored.load()
        return StoredSource.of(replace(source, body=self.without_replicas(source))).content_digest

    def for_rebalancing(self, source: Source, live: Source | Skip) -> SplitSource | None:
        split, current = self._split_for(source), self.shares_of(source, live)
        if split is None or current is None:
            return None
        # A StatefulSet's data does not move with its replicas, so it fails over only if the target
        # names it.
        is_unnamed = source.key.gvr.type == "statefulsets.apps" and not split.target.name
        name = f"{source.body['kind']} {source.key.path}"
        recorded = self.recorded.get(source.key.id)
        return SplitSource(name, split, None if is_unnamed else split.failover, recorded, current)

    def _split_for(self, source: Source) -> Split | None:
        fitting = (each for each in self._splits if each.target.matches(source.body))
        return next(fitting, None) if self.is_split(source.key.gvr) else None

    def _total(self, source: Source, unset: int) -> int:
        pointer = self._pointers[source.key.gvr.type]
        if (total := resolve_pointer(source.body, pointer, None)) is None:
            return unset
        if type(total) is not int or not 0 <= total <= MAX_REPLICAS:
            raise BadInput(f"to be split, {pointer} must be a number from 0 to {MAX_REPLICAS}")
        return total

    def _check(
        self, field: str, split: Split, spec: PropagationSpec, types: list[ResourceType]
    ) -> None:
        def refuse(message: str) -> None:
            self._checks.add_problem("InvalidSplit", f"{field}{message}")

        target = split.target
        named = [each for each in types if target.may_match(each.gvr, each.kind)]
        found = {each.gvr.type: pointer for each in named if (pointer := self._pointer(each))}
        self._pointers |= found
        if not found:
            refuse(".target names no kind that the policy places and that has a scale subresource")
        for number, weight in enumerate(split.weights):
            if weight.max is not None and weight.min > weight.max:
                refuse(f".weights[{number}]: min is above max")
            for name in set(weight.clusters or ()) - self._checks.context.clusters.keys():
                self._checks.warnings.append(
                    f"{field}.weights[{number}].clusters: there is no RemoteCluster {name!r}"
                )
        changes = [
            *(
                (f"overrides[{at}]", each.target, overrides.patched(each))
                for at, each in enumerate(spec.overrides)
            ),
            *(
                (f"ignoreFields[{at}]", each.target, iter(each.paths))
                for at, each in enumerate(spec.ignore_fields)
            ),
        ]
        for other, its_target, paths in changes:
            is_on_replicas = any(
                f"{each}/".startswith(f"{path}/") for path in paths for each in found.values()
            )
            is_same_kind = any(
                its_target.kind in ("", each.kind) for each in named if each.gvr.type in found
            )
            if is_on_replicas and is_same_kind and its_target.overlaps(target):
                refuse(f" divides the replicas, so spec.{other} may not name them")

    def _pointer(self, served: ResourceType) -> str:
        """Returns where a type has its replicas, or "" if it cannot scale."""
        key = Key(HUB, CRDS, "", served.gvr.type)
        if not is_custom(served.gvr):
            return _REPLICAS if rules_for(Key(HUB, served.gvr, "", "")).scales else ""
        stored = self._live.stored.get(key.id)
        try:
            crd = stored.load().body if stored else self._checks.context.read()(key)
        except KubeferryError as error:
            message = f"spec.split: cannot read {key.name}: {error}"
            self._checks.add_problem("DiscoveryFailed", message, transient=True)
            return ""
        if crd is None:
            # The CRD is only on the members, so assume the usual path if a target names the kind.
            return (
                _REPLICAS if any(each.target.kind == served.kind for each in self._splits) else ""
            )
        versions = (each for each in crd["spec"]["versions"] if each["name"] == served.gvr.version)
        path = resolve_pointer(next(versions, {}), "/subresources/scale/specReplicasPath", "")
        return str(path).replace(".", "/")


def retaining_pvcs(body: Object) -> Object:
    """Moving a StatefulSet's share to another cluster must not delete its PVCs."""
    field = "persistentVolumeClaimRetentionPolicy"
    if resolve_pointer(body, f"/spec/{field}/whenScaled", None) != "Delete":
        return body
    return dict(patches.merge_patch(body, {"spec": {field: {"whenScaled": "Retain"}}}))
