"""The syncer of a Propagation or ClusterPropagation. It puts the mode's parts together."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from kubeferry.apis.placement import Placement
from kubeferry.apis.policy import MAX_FAILURES, Policy
from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.selectors import Scope
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import HUB, NAMESPACES, Key, Object
from kubeferry.kinds.aggregation import Copies
from kubeferry.modes.propagation import (
    declaration,
    namespaces,
    overrides,
    rendering,
    source_status,
    stage_checks,
)
from kubeferry.modes.propagation.copies import SourceCopies
from kubeferry.modes.propagation.division import Division
from kubeferry.modes.propagation.health import HealthRules
from kubeferry.modes.propagation.keeping import Keeping
from kubeferry.modes.propagation.live_contents import LiveContents
from kubeferry.modes.propagation.release import Release
from kubeferry.modes.propagation.render_state import RenderState
from kubeferry.modes.propagation.selection import Selection
from kubeferry.modes.propagation.sources import Source
from kubeferry.modes.propagation.steps import Steps
from kubeferry.modes.propagation.types import ClusterPropagationSpec, PropagationSpec
from kubeferry.modes.propagation.types.sources import Target
from kubeferry.modes.propagation.typos import OverrideNames
from kubeferry.modes.propagation.waits import ClusterWaits
from kubeferry.sdk.checks import Problem
from kubeferry.sdk.context import Read, SyncerContext
from kubeferry.sdk.desired import Desired, FullCopy, RenderError, Skip, Wait, Warn
from kubeferry.sdk.full_syncer import FullDeclaration, FullSyncer
from kubeferry.sdk.write_back import CopyObservation, Enqueue, SetStatus, SourceAction

# Replaces a spec that cannot be parsed. It selects nothing and deletes nothing.
_INVALID_SPEC = PropagationSpec(
    resources=(), placement=Placement(clusters=()), deletion_policy="Orphan"
)


class PropagationSyncer(FullSyncer):
    def __init__(self, policy: Policy, context: SyncerContext) -> None:
        super().__init__(policy, context)
        model = PropagationSpec if policy.key.namespace else ClusterPropagationSpec
        checks = self.checks
        spec = self._spec = checks.read_spec(model) or _INVALID_SPEC
        selection = self._selection = Selection(checks, spec)
        placed = self._placed = checks.members("spec.placement", spec.placement)
        live = self._live = LiveContents(checks, spec, placed, selection)
        release = self.release = Release(checks, spec, placed, live)
        self.health = HealthRules(spec, context.health_rules)
        kinds = {(each.api_version, each.kind) for each in spec.resources}
        kinds |= {(each.gvr.api_version, each.kind) for each in release.types}
        has_typo = OverrideNames(checks, spec, placed, kinds).has_typo
        is_frozen = has_typo or release.splitting.is_invalid
        self._renderer = rendering.Renderer(checks, spec, self.health, is_frozen)
        self.waits = ClusterWaits(checks, spec, placed)
        self.steps = Steps(checks, spec, release, self.waits, is_frozen)
        adopts = self._renderer.can_adopt and spec.conflict_policy == "Adopt"
        self.render_state = RenderState(checks, release, self.waits, adopts)
        self._keeping = Keeping(release, self.steps, spec.deletion_policy)
        self._check(kinds)

    @property
    def has_valid_spec(self) -> bool:
        return self._spec is not _INVALID_SPEC

    def declare(self) -> FullDeclaration:
        health, advice = self.health.hub_digest, self._renderer.adoption_advice
        return declaration.declare(
            self.checks, self._spec, self.release, self.steps, health, advice
        )

    def desired(self, key: Key, read: Read) -> Iterator[Desired]:
        release, clusters = self.release, self.context.clusters
        copies = SourceCopies(key, read, release, self.steps, self._renderer)
        for name in read.among(self.steps.uninstalling):
            if contents := release.contents_on(name):
                yield from copies.due_hooks(clusters[name], contents)
        if self.policy.terminating:
            return
        yield from copies.scales()
        if not release.rollout and isinstance(skip := copies.source_in(self._live), Skip):
            yield skip
            return
        for name in read.among(self._placed):
            yield from copies.on(self._placed[name])
        for name, cluster in clusters.items() if read.explains else ():
            if not self._spec.placement.includes(name, cluster.labels):
                yield Skip("NotPlaced", self._spec.placement.why_not(cluster.labels), name)
            elif why_not := self.checks.why_not_member(cluster):
                yield why_not

    def division(self, read: Read) -> Division:
        return Division(self.release, self.steps, read)

    @property
    def writes_back(self) -> bool:
        return source_status.is_on(self._spec)

    def write_back(
        self, key: Key, read: Read, observations: Sequence[CopyObservation]
    ) -> Iterator[SourceAction]:
        is_aggregated = (
            key.gvr.type in self.declared.status_types and self.declared.has_source_object(key)
        )
        if not is_aggregated or isinstance(found := self._selection.find(key, read), Skip):
            return
        key, obj = found
        if why := source_status.contested(obj):
            yield from (Warn("StatusContested", why), Enqueue(self.policy.key, after=1))
        elif read.is_partial:
            yield Enqueue(key, after=source_status.DEBOUNCE_SECONDS)
        elif isinstance(source := self._selection.source(key, obj), Source):
            members = [
                each
                if self.release.has_current_content(source, each.cluster)
                else source_status.out_of_sync(each, self.release.failure)
                for each in source_status.members(
                    observations, self.context.clusters, self._spec.health.strict
                )
            ]
            if members:
                copies = Copies(members, self.release.splitting.divides(source))
                yield SetStatus(source_status.status_for(key, obj, copies, read))

    def depends_on(self, name: str, cluster: Cluster | None) -> bool:
        weights = (weight for each in self._spec.split for weight in each.weights)
        stages = self._spec.rollout.stages if self._spec.rollout else ()
        entries = (*self._spec.overrides, *weights, *stages)
        entries += tuple(filter(None, (each.placement for each in self._spec.manifests)))
        is_named = any(name in (each.clusters or ()) for each in entries)
        is_named = is_named or name in self.release.splitting.recorded_clusters
        return is_named or self._spec.placement.includes(name, cluster.labels if cluster else {})

    def targets(self, key: Key, cluster: str) -> Iterator[Key]:
        if key.cluster == HUB and self.policy.key.namespace in ("", key.namespace):
            yield key.on(cluster)

    def map_to_sources(self, changed: Key) -> Iterator[Scope]:
        if (changed.cluster, changed.gvr) == (HUB, NAMESPACES):
            yield from (
                replace(each, namespace=changed.name) for each in self._selection.by_namespace
            )

    def why_kept(self, key: Key, target: Key, read: Read) -> str:
        return self._keeping.why_kept(key, target, read)

    def deletion_wait(self, key: Key, target: Key) -> Wait | None:
        takes_steps = self.release.rollout or not self.declared.has_source_object(key)
        is_uninstalling = target.cluster in self.steps.uninstalling
        if is_uninstalling or (takes_steps and self.steps.is_under_way(target.cluster)):
            return None
        return self.waits.wait_on(target.cluster)

    def needed_by(self, key: Key, target: Key) -> str:
        return "" if self.policy.terminating else self._keeping.needed_by(key, target.cluster)

    def orphans(self, key: Key, target: Key, read: Read) -> bool:
        return self._keeping.orphans(key, target, read)

    def secret_values(self, key: Key) -> Iterator[str]:
        # Hiding a value that is also the object's name, such as `postgres`, would hide nothing.
        return (each for each in self.render_state.secret_values if each not in key.path)

    def template_secrets(self) -> set[str] | None:
        return self.render_state.template_secrets

    def describe(self, read: Read) -> Object:
        return {"valuesSecrets": sorted(each.path for each in self.render_state.values_secrets)}

    def describe_copy(self, key: Key, cluster: str, read: Read) -> Object:
        """Returns the `revision`, `waitsFor` and `share` of a source's copies on a cluster."""
        found: Object = {}
        if cluster in self._placed and (assignment := self.release.assignments.get(cluster)):
            found |= {"revision": assignment.revision, "waitsFor": assignment.waits_for}
        is_divided = self.release.splitting.involves(key.gvr)
        if is_divided and (share := self.division(read).describe(key, cluster)):
            found["share"] = share
        return found

    def overrides_of(self, key: Key, target: Key, read: Read) -> Iterator[Object]:
        """Yields, for `trace`, each override of this copy: its `name` and the masked `fields`."""
        contents = self.release.contents_on(target.cluster)
        if contents and isinstance(source := contents.source(key, read), Source):
            cluster = contents.view_of(self.context.clusters[target.cluster])
            for name, override in overrides.applicable(source.body, contents.overrides, cluster):
                if touched := sorted(set(overrides.touched(override, source.body))):
                    yield {"name": name, "fields": touched}

    def hooks_on(self, cluster: str, read: Read) -> Iterator[FullCopy | RenderError]:
        """Yields, for `render`, the copy of each hook, whether or not it is due."""
        if self.steps.is_used and (contents := self.release.contents_on(cluster)):
            for hook in self.steps.ordering(contents).hook_sources:
                yield from self._renderer.copies(hook.load(), contents, self._placed[cluster], read)

    def find_warnings(self, read: Read) -> Iterator[str]:
        for number, override in enumerate(self._spec.overrides):
            if override.target != Target() and not self._live.has_source_for(override.target, read):
                yield f"spec.overrides[{number}].target matches none of the policy's sources"
        # A type that cannot be listed is reported elsewhere.
        with suppress(KubeferryError):
            yield from islice(self._live.find_warnings(read), MAX_FAILURES)
            for scope in self._selection.scopes:
                if scope.gvr.type in self.declared.status_types:
                    kind = self._selection.types[scope.gvr].kind
                    yield from islice(source_status.contests(kind, read.find(scope)), 1)

    def _check(self, kinds: set[tuple[str, str]]) -> None:
        spec, wanted = self._spec, self._live.target_namespaces
        faults = overrides.faults(spec, allow_namespace=wanted is not None)
        self.checks.problems += [Problem("OverrideFailed", text) for text in faults]
        self.checks.problems += self.health.problems()
        self.checks.warnings += (*overrides.warnings(spec), *self.health.warnings(kinds))
        if spec.rollout and not spec.health.enabled:
            message = (
                "spec.rollout needs spec.health.enabled, as a stage passes only if it is healthy"
            )
            self.checks.add_problem("InvalidSpec", message)
        if spec.rollout:
            stage_checks.validate(self.checks, spec.rollout, self._placed)
        if wanted:
            namespaces.check(self.checks, wanted, self._placed)
        if wanted and (spec.split or spec.source_status == "Aggregate"):
            message = "spec.targetNamespaces goes with neither split nor sourceStatus"
            self.checks.add_problem("InvalidSpec", message)
