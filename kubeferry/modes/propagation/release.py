"""Renders what the release controller has assigned to each cluster.

That is a revision, and shares of split replicas. Without a rollout, every cluster gets the sources
as they are on the hub now.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.rollout import FAILED_PHASES, ROLLBACK_PHASES, RolloutSpec, RolloutStatus
from kubeferry.apis.split import Shares
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.hashing import digest
from kubeferry.core.keys import CONFIGMAPS, SECRETS, Key, Object
from kubeferry.kinds.rules import rules_for
from kubeferry.modes.propagation import namespaces, overrides
from kubeferry.modes.propagation.capture import Capture
from kubeferry.modes.propagation.contents import Contents, LiveContents, RevisionContents
from kubeferry.modes.propagation.sources import Origin, Source
from kubeferry.modes.propagation.splitting import Splitting, retaining_pvcs
from kubeferry.modes.propagation.types import PropagationSpec
from kubeferry.releases import revisions
from kubeferry.releases.assignments import Assignment, Rollout, revisions_in_use
from kubeferry.releases.status import rollout_phase, rollout_status
from kubeferry.sdk.checks import Checks
from kubeferry.sdk.context import Read
from kubeferry.sdk.desired import FullCopy, Meanwhile, Wait


class Release:
    def __init__(
        self,
        checks: Checks,
        spec: PropagationSpec,
        placed: Mapping[str, Cluster],
        live: LiveContents,
    ) -> None:
        self._checks = checks
        self.deletes_data = spec.deletion_policy == "Delete"
        self.placed = placed
        self.live = live
        #: By number: the revisions in use.
        self.revisions: dict[int, RevisionContents] = {}
        #: Reading the revisions failed, so a missing revision may not be lost.
        self.is_unread = False
        # Removing `rollout` must not send a failed release everywhere, so its pins stay.
        has_failed = rollout_phase(checks.policy.status) in FAILED_PHASES
        gates = spec.rollout or (RolloutSpec() if has_failed else None)
        self.rollout = self._read_rollout(gates) if gates else None
        self.assignments: Mapping[str, Assignment] = (
            self.rollout.assignments if self.rollout else {}
        )
        self.all_contents: list[Contents] = [*self.revisions.values(), live]
        #: By ID: the sources that some cluster may get from manifests or from a revision.
        self.stored = {key: it for each in self.all_contents for key, it in each.stored.items()}
        self.types = {*live.selection.types.values(), *(it.type for it in self.stored.values())}
        self.splitting = Splitting(checks, spec, placed, live, self.types)

    def contents_on(self, cluster: str) -> Contents | None:
        """Returns what the cluster is to run, or None if its copies are to stay as they are."""
        if self.rollout is None:
            return self.live
        return self.revisions.get(self.assignments.get(cluster, Assignment()).revision or 0)

    @property
    def latest(self) -> RevisionContents | None:
        return self.revisions.get(self.rollout.state.revision) if self.rollout else None

    @property
    def rolled_back_to(self) -> RevisionContents | None:
        state = self.rollout.state if self.rollout else None
        if state and state.phase in ROLLBACK_PHASES:
            returned = (pin.revision for pin in state.pins if pin.rolled_back)
            return self.revisions.get(max(returned, default=state.stable_revision or 0))
        return None

    @cached_property
    def frozen(self) -> dict[str, str]:
        """The clusters from which no copy may be pruned now, and why."""
        assigned = self.assignments.items()
        waiting = {
            name: it.waits_for for name, it in assigned if it.is_frozen and name in self.placed
        }
        return self.splitting.frozen | waiting

    @property
    def digest(self) -> str:
        """A hash of the rollout state that affects every cluster's copies."""
        if self.rollout is None:
            return ""
        state = self.rollout.state
        return digest([state.revision, bool(state.pins), sorted(self.rollout.lost)])

    @property
    def cluster_digests(self) -> dict[str, str]:
        return {
            name: digest(repr(it if it.is_frozen else replace(it, waits_for="")))
            for name, it in self.assignments.items()
        }

    def assigned(self, copy: FullCopy, shares: Shares | None) -> FullCopy:
        """Returns the copy with its cluster's assignment applied: replicas, rollback or wait."""
        cluster = copy.target.cluster
        if shares:
            replicas = shares.by_cluster[cluster].replicas
            body = self.splitting.with_replicas(copy.target, copy.body, replicas)
            body = body if self.deletes_data else retaining_pvcs(body)
            copy = replace(copy, body=body, has_share=True)
        if self.rollout is None:
            return copy
        assignment = self.assignments[cluster]
        if not assignment.is_frozen:
            copy = _watching_pods(copy) if assignment.is_gated else copy
            return _rolled_back(copy) if assignment.rolled_back else copy
        # While no cluster has a revision, copies are only compared. If all are in sync, the first
        # revision skips the stages.
        meanwhile = Meanwhile.NOTHING if self.rollout.state.pins else Meanwhile.COMPARE
        return replace(copy, wait=Wait(assignment.waits_for, meanwhile))

    def why_kept(self, key: Key, target: Key, read: Read) -> str:
        """Returns why a copy is kept although it is not in its cluster's revision, or "".

        It stays if the live policy wants it again, because the revision may have been created from
        a typo. A rollback prunes the copy regardless.
        """
        cluster = target.cluster
        assignment = self.assignments.get(cluster, Assignment())
        if assignment.revision is None or assignment.rolled_back or cluster not in self.placed:
            return ""
        source = self.live.source(key, read)
        is_wanted = isinstance(source, Source) and self.live.is_needed_on(source, cluster)
        if (
            is_wanted
            and self._wants_namespace(key, target, read)
            and not self.leaves_out(key, read)
        ):
            return f"revision {assignment.revision} lacks it, but the policy wants it again"
        return ""

    def leaves_out(self, key: Key, read: Read) -> bool:
        """Whether revisions leave the source out, because its owner is a source too."""
        source = self.live.source(key, read) if self.rollout else None
        if not (isinstance(source, Source) and source.origin is Origin.SELECTED):
            return False
        obj = read(source.key)
        return obj is not None and read.is_derived(source.key, obj)

    def has_current_content(self, source: Source, cluster: str) -> bool:
        if self.rollout is None:
            return True
        contents, without = self.contents_on(cluster), self.splitting.without_replicas
        stored = contents.stored.get(source.key.id) if contents else None
        return stored is not None and without(stored.load()) == without(source)

    def runs_pods(self, cluster: str, changed: Collection[str]) -> bool:
        """Whether the latest revision has Pods there, of the `changed` workloads if it has any."""
        contents, shares = self.latest, self.splitting.recorded
        if contents is None:
            return False
        stored = contents.stored.values()
        workloads = [it for it in stored if rules_for(it.key).pod_spec and not it.is_hook]
        workloads = [it for it in workloads if it.key.id in changed] or workloads
        counts = []
        for source in (each.load() for each in workloads):
            if (divided := shares.get(source.key.id)) and divided.total:
                share = divided.by_cluster.get(cluster)
                counts.append(share.replicas if share else 0)
                if source.key.id in changed and not counts[-1]:
                    return False
                continue
            with suppress(BadInput):
                view = contents.view_of(self.placed[cluster])
                body = overrides.overridden(
                    source.body, contents.overrides, view, source.key.namespace
                )
                counts.append((body.get("spec") or {}).get("replicas", 1))
        return not counts or any(counts)

    def capture(self, read: Read) -> Capture:
        return Capture(self._checks, self.live, self.placed, self.splitting, read)

    def describe_copy(self, key: Key, cluster: str, read: Read) -> Object:
        """Returns the `revision`, `waitsFor` and `share` of a source's copies on a cluster."""
        found: Object = {}
        if cluster in self.placed and (assignment := self.assignments.get(cluster)):
            found |= {"revision": assignment.revision, "waitsFor": assignment.waits_for}
        source = self.live.source(key, read) if self.splitting.is_split(key.gvr) else None
        with suppress(BadInput):
            shares = isinstance(source, Source) and self.splitting.shares_of(source, source)
            if shares and (share := shares.by_cluster.get(cluster)):
                found["share"] = share.dump() | {"total": shares.total}
        return found

    def load(self, state: RolloutStatus, numbers: Collection[int]) -> dict[int, RevisionContents]:
        """Returns the requested revisions, except those that are missing or damaged."""
        checks = self._checks
        ids = {each.id: each.revision for each in state.history if each.revision in numbers}
        try:
            found = revisions.load(checks.context.read(), checks.policy.ref, ids)
        except KubeferryError as error:
            message = f"cannot read the revisions: {error}"
            checks.add_problem("ListFailed", message, transient=True)
            found, self.is_unread = {}, True
        current = self.live.target_namespaces
        return {
            ids[name]: RevisionContents(each, self.placed, current, state.inputs)
            for name, each in found.items()
        }

    def _read_rollout(self, spec: RolloutSpec) -> Rollout:
        state = rollout_status(self._checks.policy.status) or RolloutStatus()
        in_use = revisions_in_use(state)
        self.revisions = self.load(state, in_use)
        labels = {name: cluster.labels for name, cluster in self.placed.items()}
        for number, (stage, names) in enumerate(spec.members(labels)[:-1]):
            if not (names or stage.allow_empty):
                self._checks.warnings.append(
                    f"spec.rollout.stages[{number}] ({stage.name}) has no cluster, "
                    "so no rollout can pass it"
                )
        return Rollout(spec, state, labels, in_use - self.revisions.keys())

    def _wants_namespace(self, key: Key, target: Key, read: Read) -> bool:
        wanted, contents = self.live.target_namespaces, self.contents_on(target.cluster)
        is_unstored = isinstance(contents, RevisionContents) and not contents.has_target_namespaces
        # Older revisions do not store `targetNamespaces`, and use the current spec's. An edit of
        # those names must still wait for the rollout before it prunes a copy.
        if is_unstored and not (wanted and wanted.selector):
            return True
        return namespaces.includes(wanted, key, target, read)


def _watching_pods(copy: FullCopy) -> FullCopy:
    """Makes a workload's built-in health rule look at its Pods even while it is available."""
    rule, rules = copy.health, rules_for(copy.target)
    if rule is None or rule.assess or not (rules.pod_spec and rules.health):
        return copy
    return replace(copy, health=replace(rule, id=f"{rule.id}+pods", watches_pods=True))


def _rolled_back(copy: FullCopy) -> FullCopy:
    """Makes a rollback keep the fields that data depends on, such as a PVC's size."""
    rules = rules_for(copy.target)
    ignored = (*copy.ignored, *rules.kept_on_rollback)
    # The failed revision may have made a ConfigMap or Secret immutable.
    is_config = copy.target.gvr in (CONFIGMAPS, SECRETS)
    return replace(
        copy, ignored=ignored, recreate=is_config or (copy.recreate and not rules.holds_data)
    )
