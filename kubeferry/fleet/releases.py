"""What the commands ask about a policy's release. Only a Propagation has one."""

from dataclasses import replace

from kubeferry.core.keys import Key, Object
from kubeferry.engine.plan.reader import Reader
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.modes.propagation.syncer import PropagationSyncer
from kubeferry.releases.status import without_rollout
from kubeferry.sdk.context import Read
from kubeferry.sdk.full_syncer import FullSyncer


def without_rollouts(snapshot: Snapshot) -> Snapshot:
    """Returns the snapshot as it would be if every cluster followed the sources at once."""
    policies = {ref: without_rollout(each) for ref, each in snapshot.policies.items()}
    return replace(snapshot, policies=policies)


def why_no_revision(snapshot: Snapshot, syncer: FullSyncer) -> str:
    """Returns why no revision has the sources' current content yet, or ""."""
    if not isinstance(syncer, PropagationSyncer) or syncer.policy.suspended:
        return ""
    release = syncer.release
    if (rollout := release.rollout) is None:
        return syncer.steps.unfinished()
    latest = rollout.state.entry(rollout.state.revision)
    is_current = release.capture(Reader(snapshot)).is_stored_as(latest, release.latest)
    return "" if is_current else "the sources have changed since the latest revision"


def waits_for(syncer: FullSyncer, cluster: str) -> str:
    """Returns why a cluster lacks the latest revision, or ""."""
    assignments = syncer.release.assignments if isinstance(syncer, PropagationSyncer) else {}
    return assignments[cluster].waits_for if cluster in assignments else ""


def describe_copy(syncer: FullSyncer, key: Key, cluster: str, read: Read) -> Object:
    """Returns the `revision`, `waitsFor` and `share` of a source's copies on a cluster, if any."""
    if not isinstance(syncer, PropagationSyncer):
        return {}
    return syncer.release.describe_copy(key, cluster, read)


def overrides_of(syncer: FullSyncer, key: Key, target: Key, read: Read) -> list[Object]:
    """Returns each override of a copy: its `name`, and the masked `fields`."""
    if not isinstance(syncer, PropagationSyncer):
        return []
    return list(syncer.overrides_of(key, target, read))
