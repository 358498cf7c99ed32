"""Hashes the inputs of a policy's plans, to detect when its sources must be planned again."""

from kubeferry.core.hashing import digest
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.sdk.full_syncer import FullSyncer


def policy_digest(snapshot: Snapshot, syncer: FullSyncer) -> str:
    """Returns a hash that changes whenever the policy's sources must be planned again."""
    shared, by_cluster = shared_digest(snapshot, syncer), syncer.declared.cluster_hashes
    return digest([shared, by_cluster]) if by_cluster else shared


def shared_digest(snapshot: Snapshot, syncer: FullSyncer) -> str:
    """Returns the part of that hash which concerns all of the policy's clusters."""
    policy = syncer.policy
    wanted = [snapshot.destinations[name] for name in syncer.declared.footprint.clusters]
    used = {
        *syncer.declared.footprint.clusters,
        *policy.footprint.clusters,
    } & snapshot.clusters.keys()
    return digest(
        [
            [policy.obj["metadata"].get(name) for name in ("uid", "generation")],
            [policy.terminating, policy.request],
            [
                [str(scope.gvr), snapshot.cluster_index.is_readable(scope.cluster)]
                for scope in syncer.declared.sources
            ],
            [problem.reason for problem in syncer.checks.problems],
            [each.plan_inputs for each in wanted],
            syncer.declared.dependency_hash,
            syncer.checks.pruning,
            {
                name: blocked.reason
                for name in used
                if (blocked := snapshot.cluster_index.blocked_reason(name))
            },
            [
                name
                for name in sorted(used)
                if syncer.checks.problems and snapshot.clusters[name].leaving
            ],
        ]
    )
