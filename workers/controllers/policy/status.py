"""Turns a policy's counts into its status."""

from collections.abc import Iterator
from dataclasses import dataclass

from propcache.api import cached_property

from kubeferry.apis.health import Health, type_name
from kubeferry.apis.kinds import ReadyCondition, ready_condition
from kubeferry.apis.policy import MAX_FAILURES, Policy
from kubeferry.apis.records import State, not_ready
from kubeferry.apis.rollout import FAILED_PHASES, Phase
from kubeferry.core.keys import HUB, Key, Object
from kubeferry.core.words import plural
from kubeferry.engine.plan.reader import Reader
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.kinds.rules import reports_health
from kubeferry.releases.decisions import Decision
from kubeferry.releases.reporting import (
    HOOK_FAILED,
    RENDER_FAILURES,
    RENDER_REASONS,
    REVISION_LOST,
    describe_unavailable,
    unavailable,
)
from kubeferry.releases.waiting import explained
from kubeferry.sdk.full_syncer import FullSyncer
from kubeferry.state.key_state import WHOLE_KEY
from kubeferry.state.status.outcomes import CopyIssue
from kubeferry.state.status.store import StatusCounts, StatusStore
from workers.controllers.conditions import write_status
from workers.controllers.events import inform, warn
from workers.controllers.notifications import controller as notifications
from workers.controllers.policy.cluster_counts import ClusterCounts
from workers.controllers.policy.footprint_cleanup import FootprintCleanup
from workers.controllers.policy.health import FleetHealth
from workers.controllers.policy.names import kind_of
from workers.controllers.policy.prune_guard import PruneDecision, dump_accepted
from workers.controllers.policy.unavailable import counts_without
from workers.controllers.release.versions import with_versions


@dataclass(frozen=True)
class StatusWriter:
    _snapshot: Snapshot
    _syncer: FullSyncer
    _read: Reader
    _statuses: StatusStore
    _all_counts: StatusCounts
    _cleanup: FootprintCleanup
    _pruning: PruneDecision
    _health: FleetHealth
    _decision: Decision

    @property
    def _policy(self) -> Policy:
        return self._syncer.policy

    @cached_property
    def _clusters(self) -> ClusterCounts:
        return ClusterCounts(self._snapshot, self._syncer, self._all_counts, self._health)

    @cached_property
    def _unavailable(self) -> list[str]:
        return unavailable(self._policy.status | self._decision.status)

    @cached_property
    def _excused(self) -> list[str]:
        """The rollout's list is updated only when no key is pending, so it may be out of date."""
        return [name for name in self._unavailable if self._health.unavailable_reason(name)]

    @cached_property
    def _counts(self) -> StatusCounts:
        """The counts that decide the conditions."""
        return counts_without(self._statuses, self._policy.key, self._all_counts, self._excused)

    @cached_property
    def _judged_health(self) -> FleetHealth:
        return self._health.of(self._counts)

    @property
    def _awaited_cleanup(self) -> str:
        """What is left to prune, unless all of that is on excused clusters."""
        declared, left = self._syncer.declared, self._cleanup.footprint
        if not self._excused or self._policy.terminating or declared.uninstalling:
            return self._cleanup.waiting_for
        others = set(left.clusters).difference(self._excused)
        is_clean = all(declared.footprint.has(it, gvr) for it in others for gvr in left.on(it))
        return "" if is_clean else self._cleanup.waiting_for

    def _naming_excused(self, condition: ReadyCondition) -> ReadyCondition:
        if not (condition.ready and self._excused):
            return condition
        message = f"{condition.message}; {describe_unavailable(self._excused)}"
        return ReadyCondition(True, condition.reason, message)

    def write(self, revision: str) -> Policy:
        policy, hub, read = self._policy, self._snapshot.clients.hub, self._read
        warnings = [*self._syncer.checks.warnings, *self._decision.warnings]
        warnings += notifications.warnings(policy)
        # Finding warnings needs reads, which would slow a sync down. Keep the earlier warnings
        # until the sync ends.
        earlier = [each for each in policy.status.get("warnings", ()) if each not in warnings]
        is_syncing = self._counts.pending_keys or self._decision.changes_copies
        warnings += earlier if is_syncing else self._syncer.find_warnings(read)
        request = {} if self._decision.awaits_revision else {"handledRequest": policy.request}
        is_settled = not self._all_counts.pending_keys
        clusters = list(self._clusters.entries(policy.status | self._decision.status))
        fields = {
            "observedGeneration": policy.obj["metadata"]["generation"],
            "revision": revision,
            "footprint": self._cleanup.footprint.dump(),
            "clusters": list(with_versions(self._syncer, clusters, read, is_settled)),
            "failures": self._failures,
            "unhealthy": self._unhealthy,
            "uncheckedTypes": self._unchecked_types,
            **request,
            **self._decision.status,
            "warnings": warnings,
            "pruneHeld": sorted(self._pruning.held_on),
            "heldCopies": list(map(self._issue, self._pruning.copies[:MAX_FAILURES])),
            "heldCount": len(self._pruning.copies),
            "heldDigest": self._pruning.held_digest,
            "keptSources": self._pruning.kept_sources,
            **({"pruneRequest": answer.dump()} if (answer := self._pruning.request) else {}),
            "accepted": dump_accepted(self._pruning.accepted, self._pruning.manifests),
            **self._syncer.describe(read),
        }
        others = {"Healthy": self._healthy} if self._syncer.declared.assesses_health else {}
        fields |= notifications.record(hub, policy, fields, {"Ready": self.ready, **others})
        written = write_status(hub, policy.kind, policy.obj, self.ready, fields, others)
        if others:
            self._announce_health()
        for failure in self._failures:
            if failure not in policy.status.get("failures", ()):
                warn(hub, policy.obj, failure["reason"], _sentence(failure))
        for warning in warnings:
            if warning not in policy.status.get("warnings", ()):
                warn(hub, policy.obj, "PolicyWarning", warning)
        return Policy(policy.kind, written)

    @cached_property
    def ready(self) -> ReadyCondition:
        found = next(self._obstacles(), None) or self._naming_excused(self._success())
        return explained(found, self._policy.status | self._decision.status)

    @cached_property
    def _healthy(self) -> ReadyCondition:
        # Looking for named sources costs requests, and changes nothing while keys are pending.
        is_missing = not self._counts.pending_keys and self._missing_sources
        is_lost = self.ready.reason == REVISION_LOST
        is_in_doubt = self._syncer.checks.problems or self._failures or is_missing or is_lost
        doubt = self.ready.message if is_in_doubt or self._policy.terminating else ""
        first = next(map(_sentence, self._unhealthy), "")
        found = self._judged_health.condition(first, doubt, self._unchecked_types)
        if (obstacle := self._decision.obstacle or self._decision.awaited) and found.ready:
            # After a failure the copies stay as they are, so their health is that of what runs.
            has_ended = obstacle.reason in FAILED_PHASES and obstacle.reason != Phase.ROLLING_BACK
            # A failed fetch or render changes nothing either.
            is_kept = obstacle.reason in RENDER_FAILURES and self._total(State.SYNCED)
            if not (has_ended or is_kept):
                return ReadyCondition(False, Health.PROGRESSING, obstacle.message)
        return self._naming_excused(found)

    def _announce_health(self) -> None:
        """Records an Event when Healthy changes, unless none of the kinds has a status."""
        healthy, policy = self._healthy, self._policy
        is_change = ready_condition(policy.obj, "Healthy").get("reason") != healthy.reason
        has_status = any(reports_health(Key(HUB, gvr, "", "")) for gvr in policy.footprint.gvrs)
        if is_change and has_status and healthy.reason != Health.PROGRESSING:
            tell = inform if healthy.ready else warn
            reason = "HealthUnknown" if healthy.reason == Health.UNKNOWN else healthy.reason
            tell(self._snapshot.clients.hub, policy.obj, reason, healthy.message)

    def _obstacles(self) -> Iterator[ReadyCondition]:
        """Yields each reason why the policy is not Ready, the most important first."""
        policy, counts, waiting_for = self._policy, self._counts, self._awaited_cleanup
        if policy.suspended:
            yield ReadyCondition(
                False, "Suspended", "nothing is written or deleted until it is resumed"
            )
        if self._pruning.held_on:
            yield ReadyCondition(False, "PruneHeld", self._pruning.message)
        obstacle = self._decision.obstacle
        if policy.terminating and not (obstacle and obstacle.reason == HOOK_FAILED):
            yield ReadyCondition(False, "Withdrawing", f"waiting for {waiting_for}")
        if obstacle and obstacle.reason in RENDER_REASONS:
            # Until the manifests are rendered, the policy may seem to name kinds that it lacks.
            yield obstacle
        if problems := self._syncer.checks.problems:
            message = "; ".join(problem.message for problem in problems[:5])
            yield ReadyCondition(False, problems[0].reason, message)
        if obstacle:
            yield obstacle
        for name in sorted({scope.cluster for scope in self._syncer.declared.sources}):
            if not self._snapshot.cluster_index.is_readable(name):
                why = self._snapshot.cluster_index.blocked_reason(name) or not_ready(name)
                yield ReadyCondition(False, why.reason, why.message)
        for name in self._clusters.not_ready:
            if name not in self._excused:
                why = not_ready(name)
                yield ReadyCondition(False, why.reason, why.message)
        for name in self._unavailable:
            if name not in self._excused:
                yield ReadyCondition(False, "Progressing", f"{name} is back, and is catching up")
        if counts.pending_keys:
            yield ReadyCondition(
                False, "Progressing", f"{plural(counts.pending_keys, 'source')} to go"
            )
        if self._failures:
            first, others = self._failures[0], self._total(State.FAILED) - 1
            more = f" (and {plural(others, 'more failure')})" if others else ""
            yield ReadyCondition(False, first["reason"], _sentence(first) + more)
        for missing in self._missing_sources:
            yield ReadyCondition(False, "SourceNotFound", f"{missing} does not exist")
        if self._pruning.fault:
            message = f"unwanted copies stay until they are counted: {self._pruning.fault}"
            yield ReadyCondition(False, "ListFailed", message)
        if self._pruning.is_counting:
            yield ReadyCondition(False, "Progressing", "counting the copies that would be pruned")
        for issue in counts.issues:
            if self._decision.awaited and issue.outcome.reason == "Waiting":
                continue
            waiting = plural(self._total(State.PENDING), "copy", "copies")
            yield ReadyCondition(
                False, issue.outcome.reason, f"{waiting} waiting: {issue.outcome.message}"
            )
        if self._decision.awaited:
            yield self._decision.awaited
        if waiting_for:
            yield ReadyCondition(False, "Withdrawing", f"waiting for {waiting_for}")

    def _success(self) -> ReadyCondition:
        if synced := self._total(State.SYNCED):
            return ReadyCondition(True, "Synced", f"{plural(synced, 'copy', 'copies')} in sync")
        lack = (
            "source is to be copied"
            if self._syncer.declared.footprint.clusters
            else "cluster is selected"
        )
        return ReadyCondition(True, "NothingSelected", f"no {lack}")

    def _total(self, state: State) -> int:
        return sum(count for (_, each), count in self._counts.copies.items() if each is state)

    @cached_property
    def _unchecked_types(self) -> list[str]:
        keys = self._counts.unchecked_types
        return sorted({type_name(self._kind(key), key.gvr.group) for key in keys})

    @cached_property
    def _failures(self) -> list[Object]:
        return [
            self._issue(each) for each in self._counts.issues if each.outcome.state is State.FAILED
        ]

    def _issue(self, issue: CopyIssue) -> Object:
        cause = {"reason": issue.outcome.reason, "message": issue.outcome.message}
        return self._reported(issue.cluster, issue.source_id) | cause

    @cached_property
    def _unhealthy(self) -> list[Object]:
        return [
            self._reported(each.cluster, each.source_id)
            | {"health": each.health.health, "message": each.health.message}
            for each in self._judged_health.unhealthy
        ]

    def _reported(self, cluster: str, source_id: str) -> Object:
        source = Key.from_id(source_id, "v1")
        return {
            "cluster": source.cluster if cluster == WHOLE_KEY else cluster,
            "kind": self._kind(source),
            **({"namespace": source.namespace} if source.namespace else {}),
            "name": source.name,
        }

    def _kind(self, source: Key) -> str:
        return kind_of(self._snapshot, self._syncer, source)

    @cached_property
    def _missing_sources(self) -> list[str]:
        missing = []
        for scope in self._syncer.declared.sources:
            is_required = scope.name and scope.cluster == HUB and not scope.is_optional
            if is_required and not any(self._read.find(scope)):
                key = Key(scope.cluster, scope.gvr, scope.namespace, scope.name)
                missing.append(f"{self._kind(key)} {key.path}")
        return missing


def _sentence(failure: Object) -> str:
    name = "/".join(filter(None, (failure.get("namespace"), failure["name"])))
    return f"{failure['kind']} {name} on {failure['cluster']}: {failure['message']}"
