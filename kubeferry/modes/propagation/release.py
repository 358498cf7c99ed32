"""Loads the revision that the release controller has assigned to each cluster.

Without a rollout, every cluster gets the sources as they are on the hub now.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache

from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.rollout import FAILED_PHASES, ROLLBACK_PHASES, RolloutSpec, RolloutStatus
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.hashing import digest
from kubeferry.kinds.rules import rules_for
from kubeferry.modes.propagation import overrides
from kubeferry.modes.propagation.capture import Capture
from kubeferry.modes.propagation.contents import Contents
from kubeferry.modes.propagation.live_contents import LiveContents
from kubeferry.modes.propagation.revision_contents import RevisionContents, remote_entries_of
from kubeferry.modes.propagation.sources import Source
from kubeferry.modes.propagation.splitting import Splitting
from kubeferry.modes.propagation.types import PropagationSpec
from kubeferry.releases import revisions
from kubeferry.releases.assignments import UNASSIGNED, Assignment, Rollout, revisions_in_use
from kubeferry.releases.rollback import is_returning
from kubeferry.releases.status import replaced_clusters, rollout_phase, rollout_status
from kubeferry.sdk.checks import Checks
from kubeferry.sdk.context import Read

NOT_RENDERED = "its manifests have not been rendered yet"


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
        self.orphans_copies = spec.deletion_policy == "Orphan"
        self.placed = placed
        self.live = live
        #: The clusters that have joined in place of another, and so start from the beginning.
        self.replaced = replaced_clusters(checks.policy.status, checks.context.clusters)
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
        return self.narrowed(self._assigned(cluster), cluster)

    def narrowed(self, contents: Contents | None, cluster: str) -> Contents | None:
        """Returns the part of these contents that is for one cluster."""
        if contents is None or not contents.entries.vary:
            return contents
        known = self._checks.context.clusters.get(cluster)
        return contents.on(known) if known else None

    def _assigned(self, cluster: str) -> Contents | None:
        if self.rollout is None:
            return self.live
        return self.revisions.get(self.assignments.get(cluster, UNASSIGNED).revision or 0)

    @cached_property
    def unrendered(self) -> set[str]:
        """The placed clusters for which what they are to run has not been rendered yet."""
        return {name for name in self.placed if self._assigned(name) and not self.contents_on(name)}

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

    @property
    def returning(self) -> set[str]:
        """The clusters that a rollback or an undo is taking to their revision."""
        pins = self.rollout.state.pins if self.rollout else ()
        return {pin.name for pin in pins if is_returning(pin)}

    @cached_property
    def tested(self) -> list[Cluster]:
        """The clusters where a check runs the Helm tests. Elsewhere, a test changes nothing."""
        stages = self.rollout.spec.members(self.rollout.labels) if self.rollout else ()
        testing = (names for stage, names in stages if any(it.helm_tests for it in stage.checks))
        return [self.placed[name] for names in testing for name in names]

    @property
    def has_lost_revision(self) -> bool:
        return bool(self.rollout and self.rollout.lost)

    @property
    def failure(self) -> str:
        """Why the latest revision has been stopped or rolled back, or ""."""
        state = self.rollout.state if self.rollout else None
        if state is None or state.phase not in FAILED_PHASES:
            return ""
        entry = state.entry(state.revision)
        if failure := entry and entry.failure:
            return f"revision {state.revision} failed on {failure.cluster}: {failure.cause}"
        return state.message

    @cached_property
    def frozen(self) -> dict[str, str]:
        """The clusters from which no copy may be pruned now, and why."""
        assigned = self.assignments.items()
        waiting = {
            name: it.waits_for for name, it in assigned if it.is_frozen and name in self.placed
        }
        is_outdated = self.rollout is None and self.live.manifests.remote.is_outdated
        unrendered = dict.fromkeys(self.placed if is_outdated else self.unrendered, NOT_RENDERED)
        return self.splitting.frozen | unrendered | waiting

    @property
    def digest(self) -> str:
        """A hash of the rollout state that affects every cluster's copies."""
        if self.rollout is None:
            return ""
        state = self.rollout.state
        return digest([state.revision, bool(state.pins), sorted(self.rollout.lost)])

    @property
    def cluster_digests(self) -> dict[str, str]:
        return {name: _assignment_digest(each) for name, each in self.assignments.items()}

    def has_current_content(self, source: Source, cluster: str) -> bool:
        if self.rollout is None:
            return True
        contents, without = self.contents_on(cluster), self.splitting.without_replicas
        stored = contents.stored.get(source.key.id) if contents else None
        return stored is not None and without(stored.load()) == without(source)

    def runs_pods(self, cluster: str, changed: Collection[str]) -> bool:
        """Whether the latest revision has Pods there, of the `changed` workloads if it has any."""
        contents, shares = self.narrowed(self.latest, cluster), self.splitting.recorded
        if contents is None:
            return False
        stored = contents.stored.values()
        workloads = [it for it in stored if rules_for(it.key).pod_spec and not it.is_hook]
        workloads = [it for it in workloads if it.key.id in changed] or workloads
        counts = []
        for source in (each.load() for each in workloads):
            scalers = [
                it for it in self.splitting.scalers_of(source.key) if it.id in contents.stored
            ]
            if (divided := shares.get(next(iter(scalers), source.key).id)) and divided.total:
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
        return Capture(self._checks, self.live, self.placed, self.splitting, read, self.tested)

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
        current, manifests = self.live.target_namespaces, self.live.manifests
        return {
            ids[name]: RevisionContents(
                each,
                self.placed,
                current,
                state.inputs,
                manifests.backfills(name, remote_entries_of(each)),
                manifests.backfilled_tests(name),
            )
            for name, each in found.items()
        }

    def _read_rollout(self, spec: RolloutSpec) -> Rollout:
        state = rollout_status(self._checks.policy.status) or RolloutStatus()
        state = state.without(self.replaced) if self.replaced else state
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


# Cached, because most of a policy's clusters have the same assignment.
@lru_cache(maxsize=256)
def _assignment_digest(assignment: Assignment) -> str:
    return digest(repr(assignment if assignment.is_frozen else replace(assignment, waits_for="")))
