"""Steers a policy's rollout through annotations, which its controller acts on."""

import secrets
from collections import defaultdict
from dataclasses import replace

from kubeferry.apis import marks
from kubeferry.apis.history import with_user
from kubeferry.apis.policy import Policy
from kubeferry.apis.rollout import (
    FAILED_PHASES,
    ROLLBACK_PHASES,
    HistoryEntry,
    Phase,
    RolloutStatus,
)
from kubeferry.apis.steps import Step
from kubeferry.clusters.users import current_user
from kubeferry.core.errors import BadInput
from kubeferry.core.words import some
from kubeferry.engine.snapshot.loading import read_policy
from kubeferry.fleet.standing import blocks_approval
from kubeferry.fleet.waiting.polling import Wait, poll
from kubeferry.kube.client import Client, unchanged
from kubeferry.kube.errors import Conflict
from kubeferry.modes.propagation.targets import retry_digest
from kubeferry.releases.reporting import HOOK_FAILED
from kubeferry.releases.rollouts import REVISION_MARK
from kubeferry.releases.status import (
    has_rollout,
    positions,
    recorded_steps,
    rollout_phase,
    rollout_status,
)

_ANSWER_SECONDS = 30


class RolloutHandle:
    """Each action returns a sentence that says what happens next."""

    def __init__(self, hub: Client, policy: Policy, user: str | None = None) -> None:
        """`user` is whom the history names. Unset, it is the user of the client."""
        self.hub = hub
        #: As last read.
        self.policy = policy
        self._user = user

    @property
    def state(self) -> RolloutStatus:
        return rollout_status(self.policy.status) or RolloutStatus()

    def revision(self, number: int) -> HistoryEntry:
        if entry := self.state.entry(number):
            return entry
        kept = ", ".join(str(each.revision) for each in self.state.history) or "none"
        raise BadInput(f"revision {number} is not in the history, which has: {kept}")

    def clusters_at(self, revision: int) -> list[str]:
        found = positions(self.policy.status).items()
        return [name for name, position in found if position.get("revision") == revision]

    def refresh(self) -> None:
        found = read_policy(self.hub, self.policy.kind, self.policy.key)
        if found is None:
            raise BadInput(f"{self.policy.ref} has been deleted")
        self.policy = found

    def approve(self, stage: str | None, revision: int | None, wait: Wait = poll) -> str:
        """Without `stage` or `revision`, it approves what was waiting when the policy was read."""
        self.check_rollout()
        stage = self.state.stage if stage is None else stage
        revision = self.state.revision if revision is None else revision
        user = self._user or current_user(self.hub)
        poll(lambda: self._write_approval(stage, revision, user), _ANSWER_SECONDS)
        written = marks.annotations(self.policy.obj)[marks.APPROVE]

        def awaited() -> str:
            self.refresh()
            state = self.state
            if state.revision == revision and stage in state.approved:
                return ""
            if state.handled_approval == written or state.revision != revision:
                raise Conflict(f"the approval has no effect: {_position(state)}")
            return "the approval stands, but no worker has counted it yet"

        wait(awaited, _ANSWER_SECONDS)
        return f"Stage {stage} is approved for revision {revision}."

    def check_revision(self, shown: int | None) -> None:
        """Raises unless the revision that the user saw is still the latest. None accepts any."""
        if shown is not None and shown != self.state.revision:
            now = _position(self.state) if self.state.revision else "there is no revision"
            raise Conflict(f"revision {shown} is not the latest, so nothing was done: {now}")

    def undo(self, revision: int | None, wait: Wait = poll) -> str:
        self.check_rollout()
        before = self.state
        revision = before.undo_target() if revision is None else revision
        if (why_not := before.why_not_undo(revision)) or revision is None:
            raise BadInput(f"{why_not}; see `kubeferry rollout history`")
        self._request(f"undo {revision}", wait)
        after = self.state
        pins = {pin.name: pin.revision for pin in after.pins}
        is_undone = after.undone is not None and after.undone.to == revision
        is_accepted = is_undone or after.phase in (*ROLLBACK_PHASES, Phase.COMPLETE)
        if not is_accepted or pins != after.undo_targets(revision):
            raise BadInput(
                after.why_not_undo(revision) or f"revision {revision} is lost or damaged"
            )
        return _describe_undo(before, after, revision)

    def retry(self, wait: Wait = poll) -> str:
        outlook = self._retry_outlook()
        self._request("retry", wait)
        return outlook or f"Revision {self.state.revision} starts from the first stage."

    def check_rollout(self) -> None:
        """A failed rollout stays in the status after `spec.rollout` is removed."""
        if not (has_rollout(self.policy) or rollout_phase(self.policy.status)):
            raise BadInput(f"{self.policy.ref} has no spec.rollout")

    def _retry_outlook(self) -> str:
        """Returns what a retry does, or "" if it starts the stages again. Raises if nothing."""
        policy, state = self.policy, self.state
        if state.phase in FAILED_PHASES or policy.ready.reason == "RevisionLost":
            everywhere = "There is no spec.rollout, so every cluster gets the sources at once."
            return "" if has_rollout(policy) else everywhere
        behind = [pin.name for pin in state.pins if pin.failed_revision == state.revision]
        if state.phase == Phase.COMPLETE and behind:
            return f"Revision {state.revision} is tried again on {some(behind)}."
        if has_failed_hook(policy):
            return "The hook that failed runs again."
        why = f"the rollout is {state.phase}" if has_rollout(policy) else "no hook has failed"
        raise BadInput(f"there is nothing to retry: {why}")

    def _check_approvable(self) -> None:
        policy, ready = self.policy, self.policy.ready
        # A condition from before the last edit may name a fault that the edit has fixed.
        is_current = policy.status.get("observedGeneration") == policy.obj["metadata"]["generation"]
        if blocks_approval(ready.reason if is_current else "", policy.suspended):
            why = f"{ready.reason}: {ready.message}"
            why = "it is suspended; resume it first" if policy.suspended else why
            raise Conflict(f"{policy.ref} cannot be approved: {why}")

    def _write_approval(self, stage: str, revision: int, user: str) -> str:
        """Returns "" once the annotation is written to a policy that waits for this approval."""
        state, value = self.state, with_user(f"{stage}@{revision}", user)
        self._check_approvable()
        if state.phase != Phase.AWAITING_APPROVAL:
            raise Conflict(f"no stage awaits approval: the rollout is {state.phase}")
        if (stage, revision) != (state.stage, state.revision):
            raise Conflict(
                f"stage {stage} of revision {revision} is not waiting: {_position(state)}"
            )
        # A value counts only when a worker first sees it.
        if value in (marks.annotations(self.policy.obj).get(marks.APPROVE), state.handled_approval):
            value = with_user(f"{stage}@{revision} {secrets.token_hex(4)}", user)
        metadata = {**unchanged(self.policy.obj), "annotations": {marks.APPROVE: value}}
        try:
            written = self.hub.patch(self.policy.key, {"metadata": metadata})
        except Conflict:
            self.refresh()
            return "the policy keeps changing"
        self.policy = replace(self.policy, obj=written)
        return ""

    def _request(self, words: str, wait: Wait) -> None:
        if self.policy.suspended:
            raise BadInput(f"{self.policy.ref} is suspended; resume it first")
        # A worker refuses the request if it has created another revision in the meantime.
        before, latest = self.state, self.state.revision
        words = f"{words} {REVISION_MARK}{latest}" if latest else words
        request = with_user(f"{words} {secrets.token_hex(4)}", self._user or current_user(self.hub))
        had_rollout = rollout_phase(self.policy.status)
        annotations = {marks.ROLLOUT_REQUEST: request}
        self.hub.patch(self.policy.key, {"metadata": {"annotations": annotations}})

        def awaited() -> str:
            self.refresh()
            runs = (each.hooks for each in recorded_steps(self.policy.status).values())
            is_handled = (
                self.state.handled_request == request
                or any(run and run.request == retry_digest(request) for run in runs)
                or (had_rollout and not rollout_phase(self.policy.status))
            )
            return "" if is_handled else "the request stands, but no worker has acted on it yet"

        wait(awaited, _ANSWER_SECONDS)
        # Other edits may follow an accepted request at once, so the history has to tell.
        if latest and self.state.revision and not self._has_new_request(before):
            self.check_revision(latest)

    def _has_new_request(self, before: RolloutStatus) -> bool:
        earlier, now = before.entry(before.revision), self.state.entry(before.revision)
        return bool(earlier and now and now.requests and now.requests != earlier.requests)


def has_failed_hook(policy: Policy) -> bool:
    # Ready says Progressing instead of HookFailed while any key is pending.
    is_stuck_at_hooks = not has_rollout(policy) and any(
        each.get("step") in (Step.HOOKS, Step.POST_HOOKS) and each.get("degraded")
        for each in policy.status.get("clusters", ())
    )
    return is_stuck_at_hooks or policy.ready.reason == HOOK_FAILED


def _position(state: RolloutStatus) -> str:
    stage = f" at stage {state.stage}" if state.stage else ""
    return f"revision {state.revision} is {state.phase}{stage}"


def _describe_undo(before: RolloutStatus, after: RolloutStatus, revision: int) -> str:
    earlier = {pin.name: pin.revision for pin in before.pins}
    moved = defaultdict(list)
    for pin in after.pins:
        if pin.revision != earlier.get(pin.name):
            moved[pin.revision].append(pin.name)
    moves = [f"Revision {number} returns to {some(moved[number])}." for number in sorted(moved)]
    if not moved:
        moves = [f"No cluster has to change for revision {revision}."]
    elif sum(map(len, moved.values())) < len(after.pins):
        moves.append("The other clusters stay as they are.")
    if after.undone:
        moves.append("The undone changes wait for `kubeferry rollout retry`.")
    return " ".join(moves)
