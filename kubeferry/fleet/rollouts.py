"""Steers a policy's rollout through annotations, which its controller acts on."""

import secrets
from collections.abc import Sequence

from kubeferry.apis import marks
from kubeferry.apis.rollout import FAILED_PHASES, HistoryEntry, Phase, RolloutStatus
from kubeferry.apis.settings import Settings
from kubeferry.clusters.hub import connect_hub
from kubeferry.core.errors import BadInput
from kubeferry.engine.snapshot.loading import read_policy
from kubeferry.fleet.policies import find_policy
from kubeferry.fleet.waiting.polling import Wait, poll
from kubeferry.releases.status import has_rollout, rollout_status

_ANSWER_SECONDS = 30


class RolloutHandle:
    """Each action returns a sentence that says what happens next."""

    def __init__(self, settings: Settings, words: Sequence[str], namespace: str | None) -> None:
        self.hub = connect_hub(settings)
        self.policy = find_policy(self.hub, words, namespace)
        self._check()

    @property
    def state(self) -> RolloutStatus:
        return rollout_status(self.policy.status) or RolloutStatus()

    def revision(self, number: int) -> HistoryEntry:
        if entry := self.state.entry(number):
            return entry
        kept = ", ".join(str(each.revision) for each in self.state.history) or "none"
        raise BadInput(f"revision {number} is not in the history, which has: {kept}")

    def refresh(self) -> None:
        found = read_policy(self.hub, self.policy.kind, self.policy.key)
        if found is None:
            raise BadInput(f"{self.policy.ref} has been deleted")
        self.policy = found
        self._check()

    def approve(self) -> str:
        state = self.state
        if state.phase != Phase.AWAITING_APPROVAL:
            raise BadInput(f"no stage awaits approval: the rollout is {state.phase}")
        self._annotate(marks.APPROVE, f"{state.stage}@{state.revision}")
        return f"Stage {state.stage} is approved for revision {state.revision}."

    def undo(self, revision: int | None, wait: Wait = poll) -> str:
        revision = self.state.undo_target() if revision is None else revision
        if why_not := self.state.why_not_undo(revision):
            raise BadInput(f"{why_not}; see `kubeferry rollout history`")
        self._request(f"undo {revision}", wait)
        if self.state.stable_revision != revision:
            raise BadInput(f"revision {revision} is lost or damaged")
        return (
            f"Every cluster goes back to revision {revision}, and stays there until the next edit."
        )

    def retry(self, wait: Wait = poll) -> str:
        state = self.state
        if state.phase not in FAILED_PHASES and self.policy.ready.reason != "RevisionLost":
            raise BadInput(f"there is nothing to retry: the rollout is {state.phase}")
        self._request("retry", wait)
        return f"Revision {self.state.revision} starts from the first stage."

    def _check(self) -> None:
        if not has_rollout(self.policy):
            raise BadInput(f"{self.policy.ref} has no spec.rollout")

    def _request(self, words: str, wait: Wait) -> None:
        if self.policy.suspended:
            raise BadInput(f"{self.policy.ref} is suspended; resume it first")
        request = f"{words} {secrets.token_hex(4)}"
        self._annotate(marks.ROLLOUT_REQUEST, request)

        def awaited() -> str:
            self.refresh()
            is_handled = self.state.handled_request == request
            return "" if is_handled else "the request stands, but no worker has acted on it yet"

        wait(awaited, _ANSWER_SECONDS)

    def _annotate(self, name: str, value: str) -> None:
        self.hub.patch(self.policy.key, {"metadata": {"annotations": {name: value}}})
