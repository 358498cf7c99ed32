"""Gathers what the stage machine needs to know from the reports and the revisions."""

from dataclasses import dataclass, replace

from propcache.api import cached_property

from kubeferry.apis.health import Health
from kubeferry.apis.rollout import RolloutStatus
from kubeferry.modes.propagation import differences
from kubeferry.modes.propagation.release import Release
from kubeferry.modes.propagation.revision_contents import RevisionContents
from kubeferry.modes.propagation.syncer import PropagationSyncer
from kubeferry.releases.assignments import Rollout
from kubeferry.releases.decisions import ClusterState
from kubeferry.releases.situation import Situation
from workers.controllers.release.observations import Observations
from workers.controllers.release.steps import StepDecider


@dataclass(frozen=True)
class SituationReader:
    _syncer: PropagationSyncer
    _rollout: Rollout
    _seen: Observations
    _steps: StepDecider
    _now: float

    @property
    def _release(self) -> Release:
        return self._syncer.release

    def read(self, state: RolloutStatus) -> Situation:
        """`state` is the recorded one, after any request or approval."""
        rollout, clusters = self._rollout, self._syncer.context.clusters
        # With health turned off, every copy would pass.
        has_evidence = self._seen.is_settled and self._syncer.declared.assesses_health
        return Situation(
            rollout.spec,
            self._now,
            rollout.labels,
            {name: self._cluster_state(name) for name in rollout.labels},
            is_settled=has_evidence and self._has_same_plans(state),
            lost=rollout.lost,
            departing=set(self._syncer.policy.footprint.clusters) & clusters.keys(),
            leaves_copies=lambda name: name not in clusters or self._release.orphans_copies,
            cluster_id=self._cluster_id,
            registered=clusters.keys(),
            repeats_stable=self._repeats_stable(state),
            awaited_by=self._steps.waits.awaited,
            worst_on=self._seen.worst_on,
            measurements=self._seen.measurements,
            runs_pods=lambda name: self._release.runs_pods(name, self._changed_since_stable),
        )

    def _cluster_id(self, name: str) -> str:
        if cluster := self._syncer.context.clusters.get(name):
            return cluster.short_id
        progress = self._syncer.steps.recorded.get(name)
        return progress.cluster_id if progress else ""

    def _has_same_plans(self, state: RolloutStatus) -> bool:
        """An approval changes no plan, so the copies' reports still stand after one."""
        return state == replace(
            self._rollout.state, approved=state.approved, handled_approval=state.handled_approval
        )

    def _repeats_stable(self, state: RolloutStatus) -> bool:
        entry, earlier = state.entry(state.revision), state.entry(state.stable_revision)
        if not (entry and earlier and entry is not earlier and entry.digest == earlier.digest):
            return False
        latest, stable = self._release.latest, self._release.revisions.get(earlier.revision)
        if not (latest and stable):
            return entry.rendered == earlier.rendered
        if latest.entries.vary and differences.describe(stable, latest) != differences.NO_CHANGE:
            return False
        if not differences.have_same_tests(stable, latest, self._release.tested):
            return False
        effect_on = latest.inputs.effect_on
        clusters = self._release.placed.values()
        return all(
            effect_on(latest.view_of(it)) == effect_on(stable.view_of(it)) for it in clusters
        )

    def _cluster_state(self, name: str) -> ClusterState:
        found = self._steps.cluster_state(name)
        if self._rollout.assignments[name].is_lost:
            return replace(found, is_in_sync=False)
        if found.is_degraded and name in self._were_unhealthy and self._is_inherited(name):
            return replace(found, is_degraded=False)
        return found

    def _is_inherited(self, cluster: str) -> bool:
        """Whether the latest revision leaves the Degraded copies as they were.

        It may fix them in another way, such as by adding a ConfigMap, so it gets its deadline.
        """
        before, latest = self._previous, self._release.latest
        if not (before and latest and differences.has_same_overrides(before, latest, cluster)):
            return False
        unhealthy = self._seen.unhealthy_on(cluster)
        degraded = {it.source_id for it in unhealthy if it.health.health is Health.DEGRADED}
        hooks = self._syncer.steps.ordering(latest).hook_ids
        changed = differences.changed_sources(before, latest, self._release.placed[cluster])
        return degraded.isdisjoint(changed | hooks)

    @cached_property
    def _were_unhealthy(self) -> set[str]:
        return {pin.name for pin in self._rollout.state.pins if pin.was_unhealthy}

    @cached_property
    def _previous(self) -> RevisionContents | None:
        state = self._rollout.state
        return self._release.load(state, [state.revision - 1]).get(state.revision - 1)

    @cached_property
    def _changed_since_stable(self) -> set[str]:
        latest = self._release.latest
        stable = self._release.revisions.get(self._rollout.state.stable_revision or 0)
        return differences.changed_sources(stable, latest) if stable and latest else set()
