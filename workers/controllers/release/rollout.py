"""Decides a rollout's next step: a new revision, or the stage machine's next move."""

import secrets
from dataclasses import dataclass, replace

from kubeferry.apis import marks
from kubeferry.apis.kinds import ReadyCondition
from kubeferry.apis.rollout import HistoryEntry, Phase, RolloutStatus
from kubeferry.core import times
from kubeferry.kube.client import Client
from kubeferry.modes.propagation.capture import Capture
from kubeferry.modes.propagation.syncer import PropagationSyncer
from kubeferry.releases import history, revisions, rollouts, stages
from kubeferry.releases.assignments import Rollout
from kubeferry.releases.decisions import ClusterState, Decision, Notice
from kubeferry.sdk.context import Read
from workers.controllers.release.observations import Observations

#: A revision is created once the sources have not changed for this long.
_QUIET_SECONDS = 2


@dataclass(frozen=True)
class RolloutDecider:
    _hub: Client
    _syncer: PropagationSyncer
    _rollout: Rollout
    _seen: Observations
    _now: float

    def decide(self, read: Read) -> Decision:
        policy, rollout = self._syncer.policy, self._rollout
        if policy.suspended or policy.terminating or self._syncer.release.is_unread:
            return rollouts.decision(rollout, rollouts.with_timers_stopped(rollout.state))
        request = marks.annotations(policy.obj).get(marks.ROLLOUT_REQUEST, "")
        state, notices = rollouts.after_request(rollout.state, request, self._is_stored)
        # An invalid policy may place less than it should, so no revision is created for it.
        if not self._syncer.checks.problems:
            capture = self._syncer.release.capture(read)
            state = self._migrated(state, capture)
            if self._needs_revision(state, capture):
                return self._create_revision(state, capture) | Decision(notices=notices)
        return self._move_stages(state) | Decision(notices=notices)

    def _is_stored(self, number: int) -> bool:
        return bool(self._syncer.release.load(self._rollout.state, [number]))

    def _migrated(self, state: RolloutStatus, capture: Capture) -> RolloutStatus:
        """Recomputes digests in the older format, so that an upgrade creates no new revision."""
        entry, contents = state.entry(state.revision), self._syncer.release.latest
        is_old_format = contents and not contents.has_target_namespaces
        if is_old_format and entry and entry.digest != capture.digest:
            return history.with_digest(state, capture.digest_at_35b0c74, capture.digest)
        return state

    def _needs_revision(self, state: RolloutStatus, capture: Capture) -> bool:
        request, latest = state.handled_request, state.entry(state.revision)
        is_retried = request != self._rollout.state.handled_request and request.startswith("retry")
        if is_retried and state.revision in self._rollout.lost:
            return True
        return capture.digest != latest.digest if latest else bool(capture.sources)

    def _create_revision(self, state: RolloutStatus, capture: Capture) -> Decision:
        latest = state.entry(state.revision)
        replaces_lost = latest and latest.digest == capture.digest
        if not (replaces_lost or self._seen.have_edits_ended(capture.digest, _QUIET_SECONDS)):
            message = "the sources have changed, and a revision is created once the edits end"
            obstacle = ReadyCondition(False, Phase.PROGRESSING, message)
            waiting = Decision(obstacle=obstacle, awaits_revision=True, due_in=0.5)
            return waiting | rollouts.decision(self._rollout, state)
        entry = HistoryEntry(
            revision=state.revision + 1,
            id=secrets.token_hex(8),
            digest=capture.digest,
            created=times.now(),
            change=capture.describe_change(self._syncer.release.latest),
        )
        # The revision has to exist before a status names it.
        for secret in revisions.as_secrets(self._syncer.policy.ref, entry, capture.content):
            self._hub.create(revisions.key_of(secret), secret)
        self._seen.forget_edits()
        notice = Notice("RevisionCreated", f"revision {entry.revision}: {entry.change}")
        started = rollouts.decision(self._rollout, stages.start(state, entry))
        return Decision(notices=[notice]) | started

    def _move_stages(self, state: RolloutStatus) -> Decision:
        policy, rollout = self._syncer.policy, self._rollout
        situation = stages.Situation(
            rollout.spec,
            self._now,
            rollout.labels,
            {name: self._cluster_state(name) for name in rollout.labels},
            is_settled=self._seen.is_settled and state == rollout.state,
            approval=marks.annotations(policy.obj).get(marks.APPROVE, ""),
            lost=rollout.lost,
            departing=set(policy.footprint.clusters) & self._syncer.context.clusters.keys(),
            worst_on=self._seen.worst_on,
        )
        if state.revision:
            state = stages.step(state, situation)
        else:
            state = replace(state, message="there is nothing to place yet")
        return rollouts.decision(rollout, state) | Decision(due_in=stages.due_in(state, situation))

    def _cluster_state(self, name: str) -> ClusterState:
        found = self._seen.on(name)
        is_lost = self._rollout.assignments[name].is_lost
        return replace(found, is_in_sync=False) if is_lost else found
