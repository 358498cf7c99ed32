"""The syncer of a propagation. It puts the mode's parts together."""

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
from kubeferry.modes.propagation.rollout.pinning import Rollout
from kubeferry.modes.propagation.selection import Selection
from kubeferry.modes.propagation.slips import OverrideNames
from kubeferry.modes.propagation.sources import Source
from kubeferry.modes.propagation.split.splitting import Splitting, keeping_claims
from kubeferry.modes.propagation.types import ClusterPropagationSpec, PropagationSpec
from kubeferry.modes.propagation.types.sources import Target
from kubeferry.modes.propagation.types.split import Shares
from kubeferry.sdk.checks import Problem
from kubeferry.sdk.context import Read, SyncerContext
from kubeferry.sdk.decisions import Decision, FleetState
from kubeferry.sdk.desired import Desired, FullCopy, RenderError, Skip, WaitingCopy, Warn
from kubeferry.sdk.full_syncer import DataPolicy, FullDeclaration, FullSyncer
from kubeferry.sdk.write_back import CopyObservation, Enqueue, SetStatus, SourceAction

# Stands in for a spec that cannot be parsed. It selects nothing and deletes nothing.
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
        self._rollout = Rollout(checks, spec.rollout, placed, live) if spec.rollout else None
        revisions = self._rollout.revisions.values() if self._rollout else ()
        stored = {
            key: each for contents in (*revisions, live) for key, each in contents.stored.items()
        }
        self._stored = {key: each.key for key, each in stored.items()}
        self._types = {*selection.types.values(), *(each.type for each in stored.values())}
        self._splitting = Splitting(checks, spec, placed, live, self._types)
        self._health = HealthRules(spec)
        kinds = {(each.api_version, each.kind) for each in spec.resources}
        kinds |= {(each.gvr.api_version, each.kind) for each in self._types}
        is_frozen = (
            OverrideNames(checks, spec, placed, kinds).has_slip or self._splitting.has_mistake
        )
        self._renderer = rendering.Renderer(checks, spec, self._health, is_frozen)
        self._check(kinds)

    def declare(self) -> FullDeclaration:
        selection, live, rollout = self._selection, self._live, self._rollout
        sources = [*selection.scopes, *live.dependency_scopes]
        types = (each.gvr for each in (*self._stored.values(), *sources))
        inputs = self._inputs(sources)
        in_use = (live, *(rollout.revisions.values() if rollout else ()))
        by_selector = any(it.target_namespaces and it.target_namespaces.selector for it in in_use)
        watched = {Scope(HUB, each.gvr) for each in inputs}
        watched.update([Scope(HUB, NAMESPACES)] if selection.by_namespace else ())
        watched.update(Scope(name, NAMESPACES) for name in self._placed if by_selector)
        aggregated = (gvr for gvr in selection.types if reports_health(Key(HUB, gvr, "", "")))
        pins = rollout.state.pins if rollout else ()
        deletes_data = self._spec.deletion_policy == "Delete"
        running = rollout.rolled_back_to if rollout else None
        manifests = removals.record_of(self.checks, live.manifests, running)
        used = [
            live.manifests.digest if self._spec.manifests else "",
            {name: sorted(each.clusters) for name, each in (live.followed or {}).items()},
            rollout.digest if rollout else "",
            self._splitting.digest,
            [each.is_ready for each in self._placed.values()] if self.writes_back else "",
            *sorted(manifests.held),
        ]
        return FullDeclaration(
            sources=sources,
            footprint=Footprint.of(types, self._placed),
            secondary_watches=sorted(watched, key=repr),
            status_types={gvr.type for gvr in aggregated} if self.writes_back else (),
            assesses_health=self._spec.health.enabled,
            dependency_hash=digest(used) if any(used) else "",
            copy_namespace=self.policy.key.namespace,
            conflict_advice=self._renderer.conflict_advice,
            stored=self._stored,
            types=self._types,
            inputs=inputs,
            frozen=self._splitting.frozen | (rollout.frozen if rollout else {}),
            manifests=manifests,
            data_policy=DataPolicy.DELETE if deletes_data else DataPolicy.ORPHAN,
            keeps_data_on=[pin.name for pin in pins if pin.rolled_back],
            keeps_referenced=live.followed is not None,
            reads_destinations=by_selector,
        )

    def desired(self, key: Key, read: Read) -> Iterator[Desired]:
        rollout, splitting, sources = self._rollout, self._splitting, dict[int, Source | Skip]()

        def source_in(contents: Contents) -> Source | Skip:
            if id(contents) not in sources:
                sources[id(contents)] = contents.source(key, read)
            return sources[id(contents)]

        if not rollout and isinstance(skip := source_in(self._live), Skip):
            yield skip
            return
        shares = None
        for name in read.among(self._placed):
            contents = (rollout.contents_on(name) or rollout.latest) if rollout else self._live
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
                    yield self._adjusted(copy, shares) if isinstance(copy, FullCopy) else copy
        for name, cluster in self.context.clusters.items() if read.explains else ():
            if not self._spec.placement.includes(name, cluster.labels):
                yield Skip("NotPlaced", self._spec.placement.why_not(cluster.labels), name)
            elif why_not := self.checks.why_not_member(cluster):
                yield why_not

    def decide(self, read: Read, fleet: FleetState) -> Decision:
        rollout, splitting = self._rollout, self._splitting
        if rollout is None:
            ended = Decision({"rollout": None}) if "rollout" in self.policy.status else Decision()
            # A spec that cannot be read says nothing of its rollout or its shares.
            if self._spec is _INVALID_SPEC:
                return Decision({"rollout": self.policy.status.get("rollout")})
            return ended | splitting.decide(read, fleet, ())
        stored = (it for each in rollout.revisions.values() for it in each.stored.values())
        pinned = (each.load() for each in stored if splitting.is_split(each.key.gvr))
        staged = rollout.decide(read, fleet, splitting.without_replicas)
        return staged | splitting.decide(read, fleet, pinned)

    def is_behind(self, read: Read) -> str:
        rollout = self._rollout
        if rollout is None or self.policy.suspended:
            return ""
        latest = rollout.state.entry(rollout.state.revision)
        _, stamp = rollout.capture(read, self._splitting.without_replicas)
        is_taken = latest and latest.digest == stamp
        return "" if is_taken else "the sources have changed since the latest revision"

    @property
    def writes_back(self) -> bool:
        return self._spec.source_status == "Aggregate" and self._spec.health.enabled

    def write_back(
        self, key: Key, read: Read, observations: Sequence[CopyObservation]
    ) -> Iterator[SourceAction]:
        is_aggregated = key.gvr.type in self.declared.status_types and self.has_source_object(key)
        if not is_aggregated or isinstance(found := self._selection.find(key, read), Skip):
            return
        key, obj = found
        if why := source_status.contested(obj):
            yield from (Warn("StatusContested", why), Enqueue(self.policy.key, after=1))
        elif read.is_partial:
            yield Enqueue(key, after=source_status.DEBOUNCE_SECONDS)
        elif isinstance(source := self._selection.source(key, obj), Source):
            members = list(source_status.members(observations, self.context.clusters))
            members = [
                each if self._has_content(source, each.cluster) else source_status.behind(each)
                for each in members
            ]
            if members:
                copies = Copies(members, self._splitting.divides(source))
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

    def has_source_object(self, key: Key) -> bool:
        if key.id in self._live.stored:
            return False
        return not (self._spec.manifests or self._rollout) or any(
            each.covers(key) for each in self.declared.sources
        )

    def why_kept(self, key: Key, target: Key, read: Read) -> str:
        return self._rollout.why_kept(key, target, read) if self._rollout else ""

    def orphans(self, key: Key, target: Key, read: Read) -> bool:
        if self._rollout and self._rollout.is_derived(key, read):
            return True
        if self._spec.deletion_policy is None:
            return rules_for(target).holds_data
        return self._spec.deletion_policy == "Orphan"

    def explain(self, key: Key, target: Key, read: Read) -> Iterator[Object]:
        contents = self._rollout.contents_on(target.cluster) if self._rollout else self._live
        if contents and isinstance(source := contents.source(key, read), Source):
            cluster = self.context.clusters[target.cluster]
            for name, override in overrides.applicable(source.body, contents.overrides, cluster):
                if touched := sorted(set(overrides.touched(override, source.body))):
                    yield {"name": name, "fields": touched}

    def waits_for(self, cluster: str) -> str:
        return self._rollout.waits_for(cluster) if self._rollout else ""

    def describe_copy(self, key: Key, cluster: str, read: Read) -> Object:
        found: Object = {}
        if (rollout := self._rollout) and cluster in self._placed:
            pin = rollout.pins.get(cluster)
            found |= {"revision": pin and pin.revision, "waitsFor": rollout.waits_for(cluster)}
        source = self._live.source(key, read) if self._splitting.is_split(key.gvr) else None
        with suppress(BadInput):
            shares = isinstance(source, Source) and self._splitting.shares_of(source, source)
            if shares and (share := shares.by_cluster.get(cluster)):
                found["share"] = share.dump() | {"total": shares.total}
        return found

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

    def _has_content(self, source: Source, cluster: str) -> bool:
        without = self._splitting.without_replicas
        return not self._rollout or self._rollout.has_present_content(source, cluster, without)

    def _inputs(self, sources: list[Scope]) -> list[Scope]:
        """A source is an input if revisions, shares or dependencies are worked out from it."""
        is_followed = self._live.followed is not None
        inputs = [
            each
            for each in sources
            if self._rollout
            or self._splitting.is_split(each.gvr)
            or (is_followed and references.may_refer(each.gvr))
        ]
        inputs += [Scope(HUB, NAMESPACES)] if inputs and self._selection.by_namespace else []
        inputs += [self.context.revisions_scope(self.policy)] if self._rollout else []
        return [*self._live.manifests.inputs, *inputs]

    def _adjusted(self, copy: FullCopy, shares: Shares | None) -> FullCopy | RenderError:
        """Gives a copy its share of the replicas, and what its cluster's pin asks for."""
        name, rollout = copy.target.cluster, self._rollout
        if shares:
            replicas = shares.by_cluster[name].replicas
            body = self._splitting.with_replicas(copy.target, copy.body, replicas)
            if self._spec.deletion_policy != "Delete":
                body = keeping_claims(body)
            copy = replace(copy, body=body, has_share=True)
        if rollout is None:
            return copy
        if name not in rollout.frozen:
            return rendering.rolled_back(copy) if rollout.pins[name].rolled_back else copy
        if rollout.pins:
            return WaitingCopy(copy.target, "Waiting", rollout.frozen[name], copy.health)
        # No cluster is pinned yet. If every copy is in step, the first revision needs no stages.
        return replace(copy, waits_for=rollout.frozen[name])

    def _check(self, kinds: set[tuple[str, str]]) -> None:
        spec, wanted = self._spec, self._renderer.namespaces
        faults = overrides.faults(spec, allow_namespace=wanted is not None)
        self.checks.problems += [Problem("OverrideFailed", text) for text in faults]
        self.checks.problems += self._health.problems()
        self.checks.warnings += (*overrides.warnings(spec), *self._health.warnings(kinds))
        if wanted:
            namespaces.check(self.checks, wanted, self._placed)
        if wanted and (spec.split or spec.source_status == "Aggregate"):
            message = "spec.targetNamespaces goes with neither split nor sourceStatus"
            self.checks.problems.append(Problem("InvalidSpec", message))
