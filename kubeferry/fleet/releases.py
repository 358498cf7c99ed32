"""What the commands ask about a policy's release. Only a Propagation has one."""

import time
from collections.abc import Iterable
from dataclasses import replace

from kubeferry.apis import marks
from kubeferry.core.keys import Key, Object
from kubeferry.engine.plan.reader import Reader
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.fleet import origins
from kubeferry.modes.propagation.depends_on import mistake_of
from kubeferry.modes.propagation.syncer import PropagationSyncer
from kubeferry.releases import gates, hook_runs, waiting
from kubeferry.releases.situation import Situation
from kubeferry.releases.status import positions, without_rollout
from kubeferry.sdk.context import Read
from kubeferry.sdk.full_syncer import FullSyncer


def without_rollouts(snapshot: Snapshot) -> Snapshot:
    """Returns the snapshot as it would be if every cluster followed the sources at once."""
    policies = {ref: without_rollout(each) for ref, each in snapshot.policies.items()}
    return replace(snapshot, policies=policies)


def has_unreleased_edits(snapshot: Snapshot, syncer: FullSyncer) -> bool:
    """Whether the policy has a rollout, and no revision has the sources' current content."""
    if not isinstance(syncer, PropagationSyncer) or syncer.policy.suspended:
        return False
    release = syncer.release
    if (rollout := release.rollout) is None:
        return False
    latest = rollout.state.entry(rollout.state.revision)
    return not release.capture(Reader(snapshot)).is_stored_as(latest, release.latest)


def why_outdated(snapshot: Snapshot, syncer: FullSyncer) -> str:
    """Returns which edit or request the policy's status does not cover yet, or ""."""
    if not isinstance(syncer, PropagationSyncer) or syncer.policy.suspended:
        return ""
    if syncer.render_state.is_due:
        return "the manifests have yet to be rendered"
    if has_unreleased_edits(snapshot, syncer):
        return "the sources have changed since the latest revision"
    if syncer.division(Reader(snapshot)).has_new_total():
        return "the replicas have changed since they were divided"
    request = marks.annotations(syncer.policy.obj).get(marks.ROLLOUT_REQUEST, "")
    unanswered = "no worker has acted on the last retry or undo yet"
    if rollout := syncer.release.rollout:
        return "" if request in ("", rollout.state.handled_request) else unanswered
    for name, target in sorted(syncer.steps.targets.items()):
        progress = syncer.steps.recorded.get(name)
        if progress is None or progress.content != target.content:
            return f"{name} has not begun the release of the current manifests"
        is_retried = progress.hooks and target.retry not in ("", progress.hooks.request)
        is_available = snapshot.cluster_index.is_readable(name)
        if is_retried and is_available and hook_runs.due_hooks(progress, target):
            return unanswered
    return ""


def unfinished_steps(syncer: FullSyncer) -> str:
    """Returns what some cluster's release waits for, or "". A rollout's phase covers its steps."""
    if not isinstance(syncer, PropagationSyncer) or syncer.policy.suspended:
        return ""
    return "" if syncer.release.rollout else syncer.steps.unfinished()


def has_empty_stage(syncer: FullSyncer) -> bool:
    """Whether some stage has no cluster, or names one that does not exist."""
    rollout = syncer.release.rollout if isinstance(syncer, PropagationSyncer) else None
    if rollout is None:
        return False
    registered = syncer.context.clusters.keys()
    return bool(
        gates.empty_stage(Situation(rollout.spec, 0, rollout.labels, {}, registered=registered))
    )


def waits_for(syncer: FullSyncer, cluster: str) -> str:
    """Returns why a cluster lacks the latest revision, or ""."""
    assignments = syncer.release.assignments if isinstance(syncer, PropagationSyncer) else {}
    return assignments[cluster].waits_for if cluster in assignments else ""


def describe_copy(syncer: FullSyncer, key: Key, cluster: str, read: Read) -> Object:
    """Returns what applies of `revision`, `assignedRevision`, `step`, `waitsFor` and `share`."""
    if not isinstance(syncer, PropagationSyncer):
        return {}
    found = syncer.describe_copy(key, cluster, read)
    position = positions(syncer.policy.status).get(cluster, {})
    assigned = found.get("revision")
    is_moving = assigned and assigned != position.get("revision", assigned)
    if syncer.release.live.entries.vary and key.id in syncer.release.stored:
        found |= _origin_on(syncer, position.get("revision"))
    return found | position | ({"assignedRevision": assigned} if is_moving else {})


def _origin_on(syncer: PropagationSyncer, revision: int | None) -> Object:
    """Without a rollout, every cluster follows the latest version."""
    status = syncer.policy.status
    if syncer.release.rollout:
        return origins.of_revision(status, revision)
    found = [each for each in origins.origins(status) if each.get("origin")]
    if len(found) == 1:
        return {name: found[0].get(name, "") for name in ("origin", "subject", "author")}
    return {"origin": ", ".join(each["origin"] for each in found)} if found else {}


def overrides_of(syncer: FullSyncer, key: Key, target: Key, read: Read) -> list[Object]:
    """Returns each override of a copy: its `name`, and the masked `fields`."""
    if not isinstance(syncer, PropagationSyncer):
        return []
    return list(syncer.overrides_of(key, target, read))


def cluster_waits(syncer: FullSyncer, clusters: Iterable[str]) -> list[str]:
    """Says which windows and dependencies a change on these clusters would wait for now."""
    if not isinstance(syncer, PropagationSyncer):
        return []
    now = time.time()
    blockers = {name: found for name in clusters if (found := syncer.waits.blocker(name, now))}
    status = {waiting.WAITING: waiting.grouped(blockers)}
    return [each.message for each in waiting.conditions(status)]


def waiting_mistakes(snapshot: Snapshot, ref: str) -> set[str]:
    """Returns the reasons for which the policy's windows or dependencies cannot be met now."""
    syncer, now = snapshot.syncers[ref], time.time()
    if not isinstance(syncer, PropagationSyncer):
        return set()
    found = [syncer.waits.closed_window(name, now) for name in syncer.waits.clusters]
    found.append(mistake_of(syncer.policy, snapshot.policies.get))
    return {each.reason for each in found if each}.intersection(waiting.MISTAKES)
