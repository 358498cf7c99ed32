"""The syncer for one FederatedTypeConfig. Its sources are the federated objects of one type."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kubeferry.apis import marks
from kubeferry.apis.footprint import Footprint
from kubeferry.apis.policy import Policy
from kubeferry.apis.records import NOT_RECORDED, State
from kubeferry.apis.selectors import Scope
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.hashing import digest
from kubeferry.core.keys import (
    CLAIMS,
    CRDS,
    GVR,
    HUB,
    NAMESPACES,
    VOLUMES,
    Key,
    Object,
    ResourceType,
)
from kubeferry.kinds.rules import rules_for
from kubeferry.modes.federated import overrides, preferences, status, template
from kubeferry.modes.federated.deleting import deletion
from kubeferry.modes.federated.placement import (
    Unplaceable,
    allowed_in,
    is_crd_going,
    is_orphaning,
    placed,
    why_not_placed,
)
from kubeferry.modes.federated.types import (
    FINALIZER,
    MANAGED,
    TYPES_GROUP,
    VERSION,
    ClusterOverride,
    FederatedSpec,
    TypeConfigSpec,
)
from kubeferry.sdk.checks import Problem
from kubeferry.sdk.context import Read, SyncerContext
from kubeferry.sdk.desired import (
    NOT_FOUND,
    DeleteCopy,
    Desired,
    Finalizer,
    FullCopy,
    RenderError,
    Skip,
    Warn,
)
from kubeferry.sdk.full_syncer import FullDeclaration, FullSyncer
from kubeferry.sdk.write_back import (
    CopyObservation,
    DropFinalizer,
    Enqueue,
    SetStatus,
    SourceAction,
)

_FEDERATED_NAMESPACES = GVR(TYPES_GROUP, VERSION, "federatednamespaces")


class FederatedSyncer(FullSyncer):
    sees_other_policies = True

    def __init__(self, policy: Policy, context: SyncerContext) -> None:
        super().__init__(policy, context)
        self._config = self.checks.read_spec(TypeConfigSpec)
        self._members = {
            name: cluster
            for name, cluster in sorted(context.clusters.items())
            if cluster.spec.role == "Member"
        }
        self._namespaces = _FEDERATED_NAMESPACES
        self._has_preferences = False
        self._found = self._check(self._config) if self._config else None

    def declare(self) -> FullDeclaration:
        members, preferred = self._members.items(), self._has_preferences
        used = [
            {name: [each.is_ready, each.spec.allowed_namespaces] for name, each in members},
            [str(self._namespaces), self.context.settings.kubefed_keep_existing],
            *([each.spec.scheduling for _, each in members] if preferred else ()),
        ]
        declared = FullDeclaration(
            dependency_hash=digest(used),
            conflict_advice="remove it, or unset KUBEFERRY_KUBEFED_KEEP_EXISTING",
            own_labels=(MANAGED,),
        )
        if self.checks.problems or self._found is None:
            return declared
        spec, target = self._spec, self._spec.target_type.gvr
        # Watch CRDs too: an already terminating object gets no event when its CRD is deleted.
        watched = [CRDS, *([preferences.PREFERENCES.gvr] if preferred else [])]
        if self._found.namespaced:
            watched.append(NAMESPACES if self._is_for_namespaces else self._namespaces)
        may_be_split = spec.federated_type.kind in preferences.KINDS
        return replace(
            declared,
            sources=[Scope(HUB, spec.federated_type.gvr)],
            footprint=Footprint.of([target], (name for name, each in members if not each.leaving)),
            secondary_watches=[Scope(HUB, gvr) for gvr in watched],
            status_types={target.type} if spec.status_collection == "Enabled" else (),
            inputs=[Scope(HUB, CRDS, name=preferences.DEFINITION.name)] if may_be_split else (),
        )

    def desired(self, key: Key, read: Read) -> Iterator[Desired]:
        source = read(key.served_as(self._spec.federated_type.gvr))
        if source is None:
            yield NOT_FOUND
        elif self._is_being_uninstalled(source, read):
            yield Skip("CRDDeleted", "the federated type is being removed", allows_deletion=False)
        elif marks.is_terminating(source):
            if isinstance(delete := deletion(source), Skip):
                yield delete
            else:
                yield from map(delete, self._copies(key, self._may_have_copies(key, source, read)))
        elif isinstance(clusters := self._placement(key, source, read), Unplaceable):
            yield Skip(clusters.reason, clusters.message, allows_deletion=False)
        else:
            yield Finalizer(FINALIZER)
            yield from self._desired(key, source, clusters, read)

    def write_back(
        self, key: Key, read: Read, observations: Sequence[CopyObservation]
    ) -> Iterator[SourceAction]:
        # Write nothing while all members are suspended, because KubeFed may still be in charge.
        all_suspended = self._members and all(each.spec.suspend for each in self._members.values())
        unrecorded = any(observed.outcome is NOT_RECORDED for observed in observations)
        if all_suspended or unrecorded or self.policy.terminating:
            return
        source = read(key.served_as(self._spec.federated_type.gvr))
        if source is None:
            return
        examined = set(read.among(self._members))
        is_partial = len(examined) < len(self._members)
        reported = (source.get("status") or {}).get("observedGeneration")
        if is_partial and (
            marks.is_terminating(source) or reported != source["metadata"]["generation"]
        ):
            # This status cannot be updated for only some clusters, so reconcile all of them.
            yield Enqueue(key)
            return
        is_deleting = marks.is_terminating(source) and not isinstance(deletion(source), Skip)
        is_fully_deleted = is_deleting and all(observed.is_gone for observed in observations)
        if is_fully_deleted or self._is_being_uninstalled(source, read):
            yield DropFinalizer(FINALIZER)
            return
        clusters = set() if marks.is_terminating(source) else self._placement(key, source, read)
        if isinstance(clusters, Unplaceable):
            yield SetStatus(status.federated_status(source, [], clusters.reason))
            yield Warn(clusters.reason, clusters.message)
            return
        entries = status.entries(
            source, clusters, observations, self._members, bool(self.declared.status_types)
        )
        if is_partial:
            others = {
                name: each for name, each in status.listed(source).items() if name not in examined
            }
            entries = others | {name: entries[name] for name in entries.keys() & examined}
        listed = [entries[name] for name in sorted(entries)]
        yield SetStatus(status.federated_status(source, listed, ""))
        for observed in observations:
            if observed.failure and (entry := entries.get(name := observed.target.cluster)):
                yield Warn(entry["status"], f"on {name}: {observed.failure.message}")
            elif (outcome := observed.outcome) and outcome.state is State.HELD:
                yield Warn("PruneHeld", f"on {observed.target.cluster}: {outcome.message}")

    def targets(self, key: Key, cluster: str) -> Iterator[Key]:
        config = self._config
        if config and (key.cluster, key.gvr.type) == (HUB, config.federated_type.gvr.type):
            target_type = config.target_type
            if not self._is_for_namespaces or key.name == key.namespace:
                namespace = key.namespace if target_type.namespaced else ""
                yield Key(cluster, target_type.gvr, namespace, key.name)

    def map_to_sources(self, changed: Key) -> Iterator[Scope]:
        if changed.gvr.type == CRDS.type:
            yield from (scope for scope in self.declared.sources if scope.gvr.type == changed.name)
        elif changed.gvr == preferences.PREFERENCES.gvr:
            yield from (
                replace(each, namespace=changed.namespace, name=changed.name)
                for each in self.declared.sources
            )
        elif changed.namespace in ("", changed.name):
            yield from (replace(scope, namespace=changed.name) for scope in self.declared.sources)

    def unmanaged_reason(self, live: Object) -> Problem | None:
        if marks.labels(live).get(MANAGED) == "false":
            return Problem("ManagedLabelFalse", f"the object there has the label {MANAGED}=false")
        return None

    def orphans(self, key: Key, target: Key, read: Read) -> bool:
        if target.gvr.type in (CLAIMS.type, VOLUMES.type):
            return True
        source = read(key.served_as(self._spec.federated_type.gvr))
        # If the source is gone despite its finalizer, we cannot know whether it asked to orphan its
        # copies. Then only those that contain data are kept.
        return is_orphaning(source) if source else rules_for(target).holds_data

    def abandons_type(self, gvr: GVR) -> bool:
        """Keeps the copies if the config is deleted, or now names another target type.

        Uninstalling KubeFed deletes every FederatedTypeConfig, and that must delete no copy.
        """
        config = self._config
        return self.policy.terminating or bool(config and config.target_type.gvr.type != gvr.type)

    @property
    def _spec(self) -> TypeConfigSpec:
        assert self._config is not None, "without a spec there are no sources"
        return self._config

    @property
    def _is_for_namespaces(self) -> bool:
        return self._spec.target_type.gvr.type == NAMESPACES.type

    def _check(self, spec: TypeConfigSpec) -> ResourceType | None:
        """Records the spec's problems, and returns the federated type."""
        federated, target_type = spec.federated_type, spec.target_type
        for other, theirs in self.siblings(TypeConfigSpec):
            if theirs.target_type.gvr.type == NAMESPACES.type:
                self._namespaces = theirs.federated_type.gvr
            is_first = other.precedence < self.precedence
            if is_first and theirs.federated_type.gvr.type == federated.gvr.type:
                message = f"spec.federatedType: {other.ref} has {federated.kind} already"
                self.checks.add_problem("PolicyConflict", message)
        found = self.checks.look_up("spec.federatedType", federated.gvr.api_version, federated.kind)
        if found and found.namespaced != (target_type.namespaced or self._is_for_namespaces):
            message = f"spec.federatedType: {found.kind} and {target_type.kind} differ in scope"
            self.checks.add_problem("KindNotAllowed", message)
        if federated.kind in preferences.KINDS:
            try:
                self._has_preferences = preferences.are_enabled(self.context.read())
            except KubeferryError as error:
                self.checks.add_problem("DiscoveryFailed", str(error), transient=True)
        return found

    def _is_being_uninstalled(self, source: Object, read: Read) -> bool:
        gvr = self._spec.federated_type.gvr
        return marks.is_terminating(source) and is_crd_going(gvr, read)

    def _placement(self, key: Key, source: Object, read: Read) -> set[str] | Unplaceable:
        members = {name: self._members[name] for name in self.declared.footprint.clusters}
        if self._is_for_namespaces and key.name != key.namespace:
            message = f"a {source['kind']} must have the name of its namespace, {key.namespace}"
            return Unplaceable("ComputePlacementFailed", message)
        if isinstance(preference := self._preference(key, read), Unplaceable):
            return preference
        own = preference.placed(source, members) if preference else placed(source, members)
        if isinstance(own, Unplaceable) or self._is_for_namespaces or not key.namespace:
            return own
        is_home = key.namespace == self.policy.key.namespace
        allowed = allowed_in(key.namespace, self._namespaces, is_home, members, read)
        return allowed if isinstance(allowed, Unplaceable) else own & allowed

    def _preference(self, key: Key, read: Read) -> preferences.PreferenceSpec | Unplaceable | None:
        kind = self._spec.federated_type.kind
        return preferences.find(key, kind, read) if self._has_preferences else None

    def _may_have_copies(self, key: Key, source: Object, read: Read) -> set[str]:
        """Returns the members that the source's deletion has to wait for.

        These are the members that are Ready and not suspended, plus those in its status or
        placement.
        """
        members = self._members.items()
        answering = {name for name, each in members if each.is_ready and not each.spec.suspend}
        clusters = self._placement(key, source, read)
        return (
            answering
            | set(status.listed(source))
            | (clusters if isinstance(clusters, set) else set())
        )

    def _copies(self, key: Key, clusters: set[str]) -> Iterator[Key]:
        for name in sorted(clusters.intersection(self.policy.footprint.clusters, self._members)):
            yield from self.targets(key, name)

    def _desired(
        self, key: Key, source: Object, clusters: set[str], read: Read
    ) -> Iterator[Desired]:
        targets = [target for name in read.among(clusters) for target in self.targets(key, name)]
        try:
            spec = FederatedSpec.load(source.get("spec") or {}, "spec")
            patches = dict(overrides.by_cluster(spec.overrides))
        except BadInput as error:
            yield from (RenderError(each, "ApplyOverridesFailed", str(error)) for each in targets)
            yield Skip("ApplyOverridesFailed", str(error), allows_deletion=False)
            return
        shares: dict[str, int] = {}
        if isinstance(preference := self._preference(key, read), preferences.PreferenceSpec):
            shares = preference.shares(key, {name: self._members[name] for name in clusters})
            for name, count in shares.items():
                share = ClusterOverride(op="add", path="/spec/replicas", value=count)
                patches[name] = (*patches.get(name, ()), share)
            if (short := preference.total_replicas - sum(shares.values())) > 0:
                yield Warn("ReplicasShort", f"{short} replicas fit on no cluster")
            spec = replace(spec, retain_replicas=False)
        kind, collects = self._spec.target_type.kind, bool(self.declared.status_types)
        adopt = not self.context.settings.kubefed_keep_existing
        for target in targets:
            name = target.cluster
            if self._is_for_namespaces and self.context.is_same_object(target, target.on(HUB)):
                yield Skip("OwnSource", "it is the hub, whose own namespace is the source", name)
            elif key.namespace and not self._members[name].allows(key.namespace):
                message = f"the allowedNamespaces of {name} do not include {key.namespace}"
                yield RenderError(target, "NamespaceNotAllowed", message)
            else:
                on_hub = read(target.on(HUB)) if self._is_for_namespaces else None
                copy = template.copy_of(target, kind, spec, patches.get(name, ()), on_hub)
                if isinstance(copy, FullCopy):
                    copy = replace(
                        copy, adopt=adopt, reports_back=collects, has_share=name in shares
                    )
                yield copy
        for name in self._members.keys() - clusters if read.explains else ():
            yield Skip("NotPlaced", why_not_placed(source, self._members[name]), name)
        yield from map(DeleteCopy, self._copies(key, status.listed(source).keys() - clusters))
