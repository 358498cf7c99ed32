"""The syncer of a Propagation or ClusterPropagation. It puts the mode's parts together."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from kubeferry.apis.footprint import Footprint
from kubeferry.apis.placement import Placement
from kubeferry.apis.policy import MAX_FAILURES, Policy
from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.selectors import Scope
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.hashing import digest
from kubeferry.core.keys import HUB, NAMESPACES, Key, Object
from kubeferry.kinds import references
from kubeferry.kinds.aggregation import Copies
from kubeferry.kinds.rules import reports_health, rules_for
from kubeferry.modes.propagation import namespaces, overrides, removals, rendering, source_status
from kubeferry.modes.propagation.contents import Contents, LiveContents
from kubeferry.modes.propagation.health import HealthRules
from kubeferry.modes.propagation.release import Release
from kubeferry.modes.propagation.selection import Selection
from kubeferry.modes.propagation.sources import Source
from kubeferry.modes.propagation.steps import Steps
from kubeferry.modes.propagation.types import ClusterPropagationSpec, PropagationSpec
from kubeferry.modes.propagation.types.sources import Target
from kubeferry.modes.propagation.typos import OverrideNames
from kubeferry.releases import revisions
from kubeferry.sdk.checks import Problem
from kubeferry.sdk.context import Read, SyncerContext
from kubeferry.sdk.desired import Desired, FullCopy, IgnoredCopy, RenderError, Skip, Warn
from kubeferry.sdk.full_syncer import DataPolicy, FullDeclaration, FullSyncer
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
        self._health = HealthRules(spec, context.health_rules)
        kinds = {(each.api_version, each.kind) for each in spec.resources}
        kinds |= {(each.gvr.api_version, each.kind) for each in release.types}
        has_typo = OverrideNames(checks, spec, placed, kinds).has_typo
        is_frozen = has_typo or release.splitting.is_invalid
        self._renderer = rendering.Renderer(checks, spec, self._health, is_frozen)
        self.steps = Steps(checks, spec, release, is_frozen)
        self._check(kinds)

    @property
    def has_valid_spec(self) -> bool:
        return self._spec is not _INVALID_SPEC

    def declare(self) -> FullDeclaration:
        spec, selection, live, release = self._spec, self._selection, self._live, self.release
        sources = [*selection.scopes, *live.dependency_scopes]
        stored = {key: each.key for key, each in release.stored.items()}
        types = (*(key.gvr for key in stored.values()), *(each.gvr for each in sources))
        inputs = self._inputs(sources)
        targets = (each.target_namespaces for each in release.all_contents)
        by_selector = any(each and each.selector for each in targets)
        watched = {Scope(HUB, each.gvr) for each in inputs}
        watched.update([Scope(HUB, NAMESPACES)] if selection.by_namespace else ())
        watched.update(Scope(name, NAMESPACES) for name in self._placed if by_selector)
        aggregated = (gvr for gvr in selection.types if reports_health(Key(HUB, gvr, "", "")))
        manifests = removals.record_of(self.checks, live.manifests, release.rolled_back_to)
        used = [
            live.manifests.digest if spec.manifests else "",
            {name: sorted(each.clusters) for name, each in (live.followed or {}).items()},
            release.digest,
            release.splitting.digest,
            [each.is_ready for each in self._placed.values()] if self.writes_back else "",
            *sorted(manifests.held),
            *sorted(self.steps.departing),
            *filter(None, [self._health.hub_digest]),
        ]
        assigned, at = release.cluster_digests, self.steps.cluster_digests
        return FullDeclaration(
            sources=sources,
            footprint=Footprint.of(types, self._placed),
            secondary_watches=sorted(watched, key=repr),
            status_types={gvr.type for gvr in aggregated} if self.writes_back else (),
            assesses_health=spec.health.enabled,
            has_strict_health=spec.health.strict,
            dependency_hash=digest(used) if any(used) else "",
            cluster_hashes={
                name: assigned.get(name, "") + at.get(name, "") for name in assigned | at
            },
            copy_namespace=self.policy.key.namespace,
            conflict_advice="remove it"
            if live.target_namespaces
            else self._renderer.adoption_advice,
            stored=stored,
            only_stored=live.stored.keys() if self.steps.is_used else None,
            types=release.types,
            inputs=inputs,
            frozen=release.frozen,
            prune_waits=self.steps.prune_waits,
            deletion_waits=self.steps.deletion_waits,
            uninstalling=self.steps.uninstalling,
            manifests=manifests,
            data_policy=DataPolicy.DELETE if release.deletes_data else DataPolicy.ORPHAN,
            keeps_data_on=[name for name, it in release.assignments.items() if it.rolled_back],
            keeps_referenced=live.followed is not None,
            reads_destinations=by_selector,
        )

    def desired(self, key: Key, read: Read) -> Iterator[Desired]:
        release, splitting = self.release, self.release.splitting
        sources: dict[int, Source | Skip] = {}

        def source_in(contents: Contents) -> Source | Skip:
            if id(contents) not in sources:
                sources[id(contents)] = contents.source(key, read)
            return sources[id(contents)]

        for name in read.among(self.steps.uninstalling):
            if contents := release.contents_on(name):
                yield from self._due_hooks(key, self.context.clusters[name], contents, read)
        if self.policy.terminating:
            return
        if not release.rollout and isinstance(skip := source_in(self._live), Skip):
            yield skip
            return
        shares = None
        for name in read.among(self._placed):
            # A cluster without a revision waits for the copies of the latest one.
            contents = release.contents_on(name) or release.latest
            if (
                contents
                and (once := self._one_off(key, self._placed[name], contents, read)) is not None
            ):
                yield from once
                continue
            source = source_in(contents) if contents else None
            if isinstance(source, Skip):
                yield replace(source, cluster=name)
            elif contents and source and not contents.is_needed_on(source, name):
                yield Skip("NotNeeded", "nothing that is placed there refers to it", name)
            elif contents and source:
                try:
                    if shares is None and splitting.is_split(key.gvr):
                        shares = splitting.shares_of(source, source_in(self._live))
                except BadInput as error:
                    health = self._health.for_body(source.body)
                    yield RenderError(source.key.on(name), "InvalidSplit", str(error), health)
                    continue
                for copy in self._renderer.copies(source, contents, self._placed[name], read):
                    if isinstance(copy, FullCopy):
                        copy = self.steps.ordered(key, release.assigned(copy, shares), contents)
                    yield copy
        for name, cluster in self.context.clusters.items() if read.explains else ():
            if not self._spec.placement.includes(name, cluster.labels):
                yield Skip("NotPlaced", self._spec.placement.why_not(cluster.labels), name)
            elif why_not := self.checks.why_not_member(cluster):
                yield why_not

    def _one_off(
        self, key: Key, cluster: Cluster, contents: Contents, read: Read
    ) -> list[Desired] | None:
        """Returns what is desired of a hook, or of a Job in a rollback. None for other sources."""
        if not self.steps.is_used:
            return None
        if due := list(self._due_hooks(key, cluster, contents, read)):
            return due
        latest, assignment = self.release.latest, self.release.assignments.get(cluster.name)
        is_rolled_back = assignment is not None and assignment.rolled_back
        # The failed revision's hooks stay, with their Pods, so that their logs can be read.
        holder = latest if is_rolled_back and latest and key.id not in contents.stored else contents
        if self.steps.is_hook(key, holder):
            targets = self._renderer.targets(key, holder, cluster.name, read)
            return [each for target in targets for each in self.steps.idle_hook(key, target)]
        if is_rolled_back and key.gvr.type == "jobs.batch" and key.id in contents.stored:
            targets = self._renderer.targets(key, contents, cluster.name, read)
            return [IgnoredCopy(each, "RolledBack", "a rollback runs no Job") for each in targets]
        return None

    def _due_hooks(
        self, key: Key, cluster: Cluster, contents: Contents, read: Read
    ) -> Iterator[Desired]:
        if hook := self.steps.due_hook(key, cluster.name, contents):
            for copy in self._renderer.copies(hook, contents, cluster, read):
                yield self.steps.as_hook(copy) if isinstance(copy, FullCopy) else copy

    @property
    def writes_back(self) -> bool:
        return self._spec.source_status == "Aggregate" and self._spec.health.enabled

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
                else source_status.out_of_sync(each)
                for each in source_status.members(
                    observations, self.context.clusters, self._spec.health.strict
                )
            ]
            if members:
                copies = Copies(members, self.release.splitting.divides(source))
                yield SetStatus(source_status.status_for(key, obj, copies, read))

    def depends_on(self, name: str, cluster: Cluster | None) -> bool:
        weights = (weight for each in self._spec.split for weight in each.weights)
        is_named = any(name in (each.clusters or ()) for each in (*self._spec.overrides, *weights))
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
        return self.release.why_kept(key, target, read)

    def orphans(self, key: Key, target: Key, read: Read) -> bool:
        if self.release.leaves_out(key, read):
            return True
        contents = self.release.contents_on(target.cluster)
        is_placed = target.cluster in self.steps.targets
        if contents and is_placed and self.steps.is_hook(key, contents):
            # Only its own deletion policy makes such a hook unwanted.
            return False
        if self._spec.deletion_policy is None:
            return rules_for(target).holds_data
        return self._spec.deletion_policy == "Orphan"

    def overrides_of(self, key: Key, target: Key, read: Read) -> Iterator[Object]:
        """Yields, for `trace`, each override of this copy: its `name` and the masked `fields`."""
        contents = self.release.contents_on(target.cluster)
        if contents and isinstance(source := contents.source(key, read), Source):
            cluster = contents.view_of(self.context.clusters[target.cluster])
            for name, override in overrides.applicable(source.body, contents.overrides, cluster):
                if touched := sorted(set(overrides.touched(override, source.body))):
                    yield {"name": name, "fields": touched}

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

    def _inputs(self, sources: list[Scope]) -> list[Scope]:
        """Returns the inputs. They include the sources of revisions, shares and dependencies."""
        is_followed = self._live.followed is not None
        inputs = [
            each
            for each in sources
            if self.release.rollout
            or self.release.splitting.is_split(each.gvr)
            or (is_followed and references.may_refer(each.gvr))
        ]
        inputs += [Scope(HUB, NAMESPACES)] if inputs and self._selection.by_namespace else []
        inputs += [revisions.scope_of(self.policy.ref)] if self.release.rollout else []
        return [*self._live.manifests.inputs, *inputs]

    def _check(self, kinds: set[tuple[str, str]]) -> None:
        spec, wanted = self._spec, self._live.target_namespaces
        faults = overrides.faults(spec, allow_namespace=wanted is not None)
        self.checks.problems += [Problem("OverrideFailed", text) for text in faults]
        self.checks.problems += self._health.problems()
        self.checks.warnings += (*overrides.warnings(spec), *self._health.warnings(kinds))
        if spec.rollout and not spec.health.enabled:
            message = (
                "spec.rollout needs spec.health.enabled, as a stage passes only if it is healthy"
            )
            self.checks.add_problem("InvalidSpec", message)
        if wanted:
            namespaces.check(self.checks, wanted, self._placed)
        if wanted and (spec.split or spec.source_status == "Aggregate"):
            message = "spec.targetNamespaces goes with neither split nor sourceStatus"
            self.checks.add_problem("InvalidSpec", message)
