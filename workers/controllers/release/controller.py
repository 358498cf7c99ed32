"""Decides a policy's next step, and deletes unused revisions once that decision is stored."""

from collections.abc import Callable

from kubeferry.apis.policy import Policy
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.kube.client import Client
from kubeferry.modes.propagation.syncer import PropagationSyncer
from kubeferry.releases import revisions
from kubeferry.releases.decisions import Decision
from kubeferry.releases.status import ROLLOUT, has_rollout
from kubeferry.sdk.context import Read
from kubeferry.sdk.full_syncer import FullSyncer
from workers.controllers.events import inform, warn
from workers.controllers.release.depends_on import Dependencies
from workers.controllers.release.observations import Observations
from workers.controllers.release.rollout import RolloutDecider
from workers.controllers.release.shares import decide_shares
from workers.controllers.release.steps import StepDecider
from workers.controllers.release.waits import WaitDecider


def decide(
    snapshot: Snapshot,
    syncer: FullSyncer,
    read: Read,
    seen: Observations,
    dependencies: Dependencies,
    now: float,
) -> Decision:
    """`now` is in seconds since 1970. Only a Propagation has anything to decide."""
    if not isinstance(syncer, PropagationSyncer):
        return Decision()
    hub, policy = snapshot.clients.hub, syncer.policy
    if not syncer.has_valid_spec:
        # The spec cannot be parsed, so the recorded rollout and shares stay.
        return Decision({ROLLOUT: policy.status.get(ROLLOUT)})
    waits = WaitDecider(syncer, seen, dependencies, now)
    steps, staged, state = StepDecider(syncer, seen, read, waits), Decision(), None
    if rollout := syncer.release.rollout:
        state, staged = RolloutDecider(hub, syncer, rollout, seen, steps, now).decide(read)
    if state is None and ROLLOUT in policy.status:
        delete_revisions(hub, policy)
        staged = Decision({ROLLOUT: None}, changes_copies=rollout is not None)
    rendering = Decision(
        {"manifests": syncer.render_state.describe()},
        syncer.render_state.obstacle(list(state.unavailable) if state else []),
        awaits_revision=syncer.render_state.is_due,
    )
    released = steps.decide(state) | steps.naming_hook(staged)
    released |= waits.decide(state, steps.at_preflight)
    return rendering | released | decide_shares(syncer, read, seen, now)


def finish(
    hub: Client, before: Policy, after: Policy, decision: Decision, seen: Observations
) -> None:
    """Records Events and trims revisions. Call once `after` has the decision in its status."""
    for notice in decision.notices:
        (warn if notice.is_warning else inform)(hub, before.obj, notice.reason, notice.message)
    seen.forget_lapses()
    if (kept := _history(after)) and kept != _history(before):
        # A higher number may be another worker's, whose status this worker has not seen.
        latest = max(kept.values())
        _delete(hub, before, lambda number, id: number <= latest and id not in kept)


def delete_revisions(hub: Client, policy: Policy) -> None:
    if ROLLOUT in policy.status or has_rollout(policy):
        _delete(hub, policy, lambda *_: True)


def _delete(hub: Client, policy: Policy, is_unwanted: Callable[[int, str], bool]) -> None:
    for secret in list(hub.list(revisions.scope_of(policy.ref))):
        if (revision := revisions.number_and_id(secret)) and is_unwanted(*revision):
            hub.delete(revisions.key_of(secret), {"uid": secret["metadata"]["uid"]})


def _history(policy: Policy) -> dict[str, int]:
    """Returns the number of each revision in the history, by its ID."""
    entries = policy.status.get(ROLLOUT, {}).get("history", ())
    return {each["id"]: each["revision"] for each in entries}
