"""Merges what all policies want for one key. It reads, and never writes."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from kubeferry.apis import marks
from kubeferry.apis.policy import Policy
from kubeferry.core.errors import KubeferryError
from kubeferry.core.hashing import digest
from kubeferry.core.keys import Key, Object
from kubeferry.engine.plan.authored import as_authored
from kubeferry.engine.plan.ignored import without
from kubeferry.engine.plan.parents import MAX_PARENTS, parent_of
from kubeferry.engine.plan.reader import Reader
from kubeferry.engine.plan.sharing import Sharing, is_waiting, may_share, sharing
from kubeferry.engine.plan.waiting import untouched_if_waiting
from kubeferry.engine.quoted_secrets import encoded_values
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.sdk.desired import (
    DeleteCopy,
    Desired,
    DesiredCopy,
    Finalizer,
    FullCopy,
    PlanFailed,
    RenderError,
    RequeueAfter,
    Scale,
    Skip,
    Warn,
)
from kubeferry.sdk.full_syncer import FullSyncer
from kubeferry.telemetry.redaction import container_values, mask, secret_values


@dataclass
class PlannedCopy:
    """The copy planned for one target, with the policy that won it and those that lost."""

    policy: Policy
    desired: FullCopy | RenderError
    #: A keyed hash of what would be applied, for detecting changes. Empty for a `RenderError`.
    digest: str
    losers: list[Policy] = field(default_factory=list)
    #: By policy: for each loser that shares the copy, how it shares and the copy that it wants.
    sharers: dict[str, tuple[Sharing, FullCopy | RenderError]] = field(default_factory=dict)


class Plan:
    """What should exist for one key. The constructor runs every syncer that covers the key."""

    def __init__(
        self, snapshot: Snapshot, key: Key, read: Reader | None = None, depth: int = 0
    ) -> None:
        """`depth` counts the parents between this key and the one that is being reconciled."""
        self._depth = depth
        #: Cached by the `id` of a body, so that a shared body is hashed once. The plan keeps the
        #: bodies alive, so no `id` is reused.
        self._digests: dict[tuple[object, ...], str] = {}
        self.snapshot = snapshot
        self.key = key
        self.read = read or Reader(snapshot)
        self.syncers = snapshot.index.covering(key)
        #: `copies` and `deletions` are keyed by target ID. A target in both ends up as a copy.
        self.copies: dict[str, PlannedCopy] = {}
        #: The stored bodies, and all bodies' secret values. Cached, as every cluster's job masks.
        self._planned_secrets: tuple[list[Object], set[str]] | None = None
        self.deletions: dict[str, tuple[Policy, DeleteCopy]] = {}
        #: By policy and target ID.
        self.scales: dict[tuple[str, str], Scale] = {}
        self.skips: list[tuple[Policy, Skip]] = []
        #: By policy: why it could not say what it wants.
        self.failures: dict[str, PlanFailed] = {}
        self.finalizers: list[str] = []
        self.warnings: list[Warn] = []
        self.due_in: float | None = None
        # Fail rather than plan without a policy that may select this key.
        for syncer in snapshot.index.incomplete:
            if (
                syncer.policy.source_namespace in ("", key.namespace)
                and key.gvr.group in syncer.checks.unresolved
            ):
                raise KubeferryError(f"cannot tell yet what {syncer.policy.ref} selects")
        #: By target ID: what each policy wants there, in order of precedence.
        self._candidates: dict[str, list[tuple[Policy, FullCopy | RenderError]]] = {}
        for syncer in self.syncers:
            for desired in self._desired(syncer):
                self._merge(syncer.policy, untouched_if_waiting(desired))
        self.copies |= {
            target: self._pick_winner(each) for target, each in self._candidates.items()
        }
        for target_id in self.deletions.keys() & self.copies.keys():
            del self.deletions[target_id]

    @property
    def missing_source(self) -> Key | None:
        """The source's key, in the API version that was read, if a read found it missing."""
        reads = self.read.objects.items()
        return next((key for key, obj in reads if obj is None and key.id == self.key.id), None)

    @property
    def source(self) -> tuple[Key, Object] | None:
        """The source's key and object, if a syncer read the source and found it."""
        for key, obj in self.read.objects.copy().items():
            if obj and (key == self.key or key.id == self.key.id):
                return key, obj
        return None

    @cached_property
    def source_uid(self) -> str:
        return str(self.source[1]["metadata"].get("uid", "")) if self.source else ""

    @property
    def clusters(self) -> set[str]:
        planned = {each.desired.target.cluster for each in self.copies.values()}
        return planned | {deletion.target.cluster for _, deletion in self.deletions.values()}

    def copies_on(self, cluster: str) -> list[PlannedCopy]:
        return self._by_cluster.get(cluster, [])

    @cached_property
    def _by_cluster(self) -> dict[str, list[PlannedCopy]]:
        found: dict[str, list[PlannedCopy]] = {}
        for each in self.copies.values():
            found.setdefault(each.desired.target.cluster, []).append(each)
        return found

    def deletion_blocker(self, target: Key) -> Skip | None:
        """Returns the skip, if any, that forbids deleting this copy although none is planned."""
        doubts = (skip for _, skip in self.skips if not skip.allows_deletion)
        return next((skip for skip in doubts if skip.cluster in ("", target.cluster)), None)

    def asks_to_orphan(self, target: Key) -> bool:
        return any(skip.orphans and skip.cluster in ("", target.cluster) for _, skip in self.skips)

    def mask(self, text: str, *more: Object | None) -> str:
        """Returns `text` without the secret values of anything read, planned or in `more`."""
        stored, planned = self._planned_secrets or self._find_planned_secrets()
        secrets = planned.union(secret_values(*self.read.objects.copy().values(), *more))
        secrets.update(*(each.secret_values(self.key) for each in self.syncers))
        objects = [*stored, *filter(None, more)]
        secrets.update(*(encoded_values(each, objects) for each in self.syncers))
        return mask(text, secrets)

    def _find_planned_secrets(self) -> tuple[list[Object], set[str]]:
        desires = (desired for candidates in self._candidates.values() for _, desired in candidates)
        copies = [desired for desired in desires if isinstance(desired, FullCopy)]
        stored = list({id(copy.body): copy.body for copy in copies if copy.is_stored}.values())
        secrets = set(secret_values(*(copy.body for copy in copies)))
        self._planned_secrets = stored, secrets.union(*map(container_values, stored))
        return self._planned_secrets

    def _desired(self, syncer: FullSyncer) -> Iterable[Desired]:
        if syncer.policy.terminating and not syncer.declared.uninstalling:
            return [Skip("PolicyDeleted", "the policy is being deleted")]
        desires = list(syncer.desired(self.key, self.read))
        is_read_here = syncer.declared.has_source_object(self.key)
        if is_read_here and self.source and marks.is_copy(self.source[1], self.snapshot.hub.id):
            skip = Skip("IsACopy", "it is a copy made by this hub, so it is not a source")
            return [skip, *(desired for desired in desires if isinstance(desired, Warn))]
        return desires

    def _merge(self, policy: Policy, desired: Desired) -> None:
        """Adds one item to the plan. Policies come in order of precedence."""
        self._planned_secrets = None
        match desired:
            case Skip():
                self.skips.append((policy, desired))
            case PlanFailed(reason, message):
                self.failures[policy.ref] = replace(desired, message=self.mask(message))
                self.skips.append((policy, Skip(reason, self.failures[policy.ref].message)))
            case RequeueAfter(seconds):
                self.due_in = min(seconds, self.due_in or seconds)
            case Finalizer(name):
                if not policy.suspended:
                    self.finalizers.append(name)
            case Warn():
                if not policy.suspended:
                    self.warnings.append(desired)
            case _ if self.read.only is not None and desired.target.cluster not in self.read.only:
                pass
            case _ if self._is_own_source(desired):
                message = "it is the source's own cluster, so the copy would be the source"
                self.skips.append((policy, Skip("OwnSource", message, desired.target.cluster)))
            case Scale(target):
                if not policy.suspended:
                    self.scales[policy.ref, target.id] = desired
            case DeleteCopy(target):
                self.deletions.setdefault(target.id, (policy, desired))
            case FullCopy(unless_derived=True) if skip := self._skip_as_derived(desired.target):
                self.skips.append((policy, skip))
            case FullCopy(is_stored=True):
                self._candidates.setdefault(desired.target.id, []).append(
                    (policy, as_authored(desired))
                )
            case _:
                assert isinstance(desired, FullCopy | RenderError)
                self._candidates.setdefault(desired.target.id, []).append((policy, desired))

    def _pick_winner(self, candidates: list[tuple[Policy, FullCopy | RenderError]]) -> PlannedCopy:
        """Picks the first policy or, for a shared copy, the first whose copy does not wait."""
        syncers, first = self.snapshot.syncers, 0
        if candidates[1:] and may_share(self.key, *(syncers[each.ref] for each, _ in candidates)):
            first = min(range(len(candidates)), key=lambda at: is_waiting(candidates[at][1]))
        policy, desired = candidates[first]
        planned = PlannedCopy(policy, desired, self._digest(policy, desired))
        for loser, wanted in candidates[:first] + candidates[first + 1 :]:
            planned.losers.append(loser)
            pair = (syncers[policy.ref], desired), (syncers[loser.ref], wanted)
            if (how := sharing(self.key, self.read, *pair)) is not Sharing.CONFLICT:
                planned.sharers[loser.ref] = how, wanted
        return planned

    def _is_own_source(self, desired: DesiredCopy | RenderError | DeleteCopy | Scale) -> bool:
        may_be_anywhere = isinstance(desired, Scale) or (
            isinstance(desired, FullCopy) and desired.is_stored
        )
        return not may_be_anywhere and self.snapshot.cluster_index.is_same_object(
            self.key, desired.target
        )

    def _skip_as_derived(self, target: Key) -> Skip | None:
        if self._parent is None:
            return None
        key, clusters = self._parent
        if clusters is not None and target.cluster not in clusters:
            return None
        message = f"a controller made it from {key.gvr.type} {key.path}, and makes the member's own"
        # An existing copy may have Pods running, so it stays for that controller to adopt.
        return Skip("Derived", message, target.cluster, orphans=True)

    @cached_property
    def _parent(self) -> tuple[Key, set[str] | None] | None:
        """The source's parent, and the clusters that get the parent or one of its ancestors.

        The clusters are None if a selected parent has just been deleted. Kubernetes is then about
        to delete the source too.
        """
        parent = parent_of(self.snapshot, self.read, *self.source) if self.source else None
        if parent is None or self._depth >= MAX_PARENTS:
            return None
        key, obj = parent
        if obj is None:
            return (key, None) if self.snapshot.index.covering(key) else None
        plan = Plan(self.snapshot, key, self.read, self._depth + 1)
        further = plan._parent[1] if plan._parent else set[str]()
        return key, None if further is None else further | plan.clusters

    def _digest(self, policy: Policy, desired: FullCopy | RenderError) -> str:
        if isinstance(desired, RenderError):
            return ""
        same = policy.ref, id(desired.body), id(desired.status), desired.ignored, desired.mutable
        if same not in self._digests:
            hub = self.snapshot.hub
            # Ignored fields are left out, unless some fields inside them still follow the source.
            body = desired.body if desired.mutable else without(desired.body, desired.ignored)
            applied = [hub.id, policy.ref, desired.ignored, body, desired.status]
            self._digests[same] = digest(applied, hub.hash_key)
        # With the cluster's ID, no record matches once another cluster has taken its name.
        cluster = self.snapshot.destinations.get(desired.target.cluster)
        return self._digests[same] + (cluster.short_id if cluster else "")
