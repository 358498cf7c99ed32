"""Syncs one wanted copy if it needs that, and reports its outcome, record and health."""

from contextlib import suppress
from dataclasses import replace

from kubeferry.apis import marks
from kubeferry.apis.fingerprint import fingerprint
from kubeferry.apis.records import NOT_RECORDED, SYNCED, Cause, Outcome, Record, State
from kubeferry.core.errors import KubeferryError, NotReadyYet
from kubeferry.engine import assessment, fights
from kubeferry.engine.apply import one_off, preflight, scaling
from kubeferry.engine.apply.applier import NO_RECORD, Applier
from kubeferry.engine.apply.needs import (
    ClusterWaiting,
    NeedsMore,
    Waiting,
    check_needs,
    waiting_for_crd,
)
from kubeferry.engine.apply.ownership import AlreadyExists
from kubeferry.engine.apply.repairs import find_repair
from kubeferry.engine.apply.resize import push_resize
from kubeferry.engine.apply.status import push_status
from kubeferry.engine.apply.unblocking import replace_stuck_pod
from kubeferry.engine.changes import Action, Change, WriteOptions
from kubeferry.engine.inspection import Inspection
from kubeferry.engine.plan.plan import Plan, PlannedCopy
from kubeferry.engine.plan.sharing import shared_outcome
from kubeferry.engine.plan.waiting import UntouchedCopy
from kubeferry.engine.prune.unwanted import find_copy, hand_over
from kubeferry.engine.results import Result, unverified_record, with_error
from kubeferry.kinds.moment import Moment
from kubeferry.kinds.patches import merge_patch
from kubeferry.kinds.rules import rules_for
from kubeferry.kube.errors import Forbidden, Invalid, NotServed
from kubeferry.sdk.desired import FullCopy, IgnoredCopy, Meanwhile, RenderError


class CopySync:
    """`record` says what is known of the copy, if it exists."""

    def __init__(self, plan: Plan, planned: PlannedCopy, record: Record | None) -> None:
        self._plan = plan
        self._planned = planned
        self._record = record
        self._target = planned.desired.target
        self._ref = planned.policy.ref
        self._is_assessed = assessment.rule_to_follow(planned) is not None

    @property
    def needs_requests(self) -> bool:
        planned, record = self._planned, self._record
        # A copy is written only once its policy's footprint lists it, so it can always be found.
        if not planned.policy.has_recorded(self._target):
            return False
        contenders = (policy.ref for policy in (planned.policy, *planned.losers))
        return bool(self._copy_to_apply() or (record and record.policy not in contenders))

    @property
    def may_need_share(self) -> bool:
        has_share = (self._ref, self._target.id) in self._plan.scales
        return has_share and self._known_outcome() is not SYNCED

    def run(self, options: WriteOptions) -> Result:
        result, copy = self._sync(options), self._planned.desired
        if options.dry_run and isinstance(result.error, NeedsMore) and isinstance(copy, FullCopy):
            # A dry run does not create what the copy waits for, so report the write that would come
            # after the wait.
            action = Action.UPDATE if result.copy else Action.CREATE
            after = merge_patch(result.copy, copy.body) if result.copy else copy.body
            result = replace(result, change=Change(action, result.copy, after))
        return self._completed(result)

    def skip(self, why: Outcome) -> Result:
        """Returns a result without contacting the cluster. An out-of-sync copy reports `why`."""
        result = self._untouched(self._record, why)
        if result.is_in_sync and self._is_read_requested() and self._copy_to_apply():
            result = replace(result, outcomes={self._ref: why})
        return self._completed(result)

    def _known_outcome(self) -> Outcome | None:
        """Returns the outcome if it is known without reading the copy, and otherwise None."""
        planned, record, desired = self._planned, self._record, self._planned.desired
        if isinstance(desired, RenderError):
            state = State.PENDING if isinstance(desired, UntouchedCopy) else State.FAILED
            return Outcome(state, desired.reason, self._plan.mask(desired.message))
        if record and record.fingerprint and record.digest == planned.digest:
            return SYNCED
        if one_off.has_succeeded(planned, record):
            return SYNCED
        if planned.policy.suspended:
            return Outcome(State.PENDING, "Suspended", f"{self._ref} is suspended")
        if desired.wait and self._waits(desired, Meanwhile.REPAIR):
            return Outcome(State.PENDING, Waiting.reason, desired.wait.message, cause=Cause.WAITING)
        return None

    def _waits(self, copy: FullCopy, meanwhile: Meanwhile) -> bool:
        """Whether the copy waits for a step. It does only if its content is new to the cluster."""
        is_new = self._record is None or self._record.digest != self._planned.digest
        return is_new and copy.waits(meanwhile)

    def _copy_to_apply(self) -> FullCopy | None:
        """Returns the desired copy if the live one has to be read or written."""
        planned, record, desired = self._planned, self._record, self._planned.desired
        if isinstance(desired, RenderError) or planned.policy.suspended:
            return None
        if self._waits(desired, Meanwhile.REPAIR) or one_off.has_succeeded(planned, record):
            return None
        is_unobserved = self._follows_status() and not (record and record.is_observed)
        is_unassessed = self._is_assessed and (
            not assessment.current(planned, record) or assessment.seconds_left(record) == 0
        )
        is_autoscaled = record and scaling.AUTOSCALED in record.members_fields
        must_read = desired.reports_back or is_unobserved or is_unassessed or is_autoscaled
        is_needed = must_read or self._is_read_requested() or not self._known_outcome()
        return desired if is_needed else None

    def _is_read_requested(self) -> bool:
        """`wait` asks for a new reading, because a watch that has died unnoticed reports nothing.

        A cluster that is suspended or not Ready is not read, and the policy's status says so.
        """
        request, clusters = self._planned.policy.request_digest, self._plan.snapshot.cluster_index
        is_new = request and self._record and self._record.request != request
        return bool(is_new) and clusters.is_readable(self._target.cluster)

    def _follows_status(self) -> bool:
        syncer = self._plan.snapshot.syncers[self._ref]
        return self._is_assessed or self._target.gvr.type in syncer.declared.status_types

    def _untouched(self, record: Record | None, otherwise: Outcome) -> Result:
        outcome = self._known_outcome() or otherwise
        if record and outcome is SYNCED and record.source_uid != self._plan.source_uid:
            record = replace(record, source_uid=self._plan.source_uid)
        if record and record.is_observed and not self._follows_status():
            record = replace(record, is_observed=False)
        if record and (found := assessment.current(self._planned, record)):
            # Store it under the present rule, so that the next rollout looks at the Pods again.
            record = record if found is record.assessment else replace(record, assessment=found)
        return Result(self._target, self._ref, record, {self._ref: outcome})

    def _sync(self, options: WriteOptions) -> Result:
        plan, target, ref, record = self._plan, self._target, self._ref, self._record
        if not (options.dry_run or self.needs_requests):
            return self._untouched(record, NOT_RECORDED)
        applier = None
        try:
            if (copy := self._copy_to_apply()) is None:
                return self._untouched(self._hand_over(options), NOT_RECORDED)
            is_trial = self._waits(copy, Meanwhile.DRY_RUN)
            applier = self._applier(copy, replace(options, dry_run=True) if is_trial else options)
            with waiting_for_crd(plan, self._planned), preflight.explaining_refusals(copy):
                write = self._try_out if is_trial else self._write
                change, record = write(copy, applier, options)
            return Result(target, ref, record, {ref: SYNCED}, change, seen=True, copy=change.after)
        except KubeferryError as error:
            if applier is None:
                return with_error(plan, Result(target, ref, record), error, None)
            if ours := applier.own_copy:
                record = self._hand_over_after_failure(options)
            occupied = bool(applier.live if applier.seen else record)
            found = Result(target, ref, record, seen=applier.seen, copy=ours, occupied=occupied)
            return with_error(plan, found, error, applier.live)

    def _applier(self, copy: FullCopy, options: WriteOptions) -> Applier:
        return Applier(self._plan, self._planned, copy, self._record or NO_RECORD, options)

    def _try_out(
        self, copy: FullCopy, dry_run: Applier, options: WriteOptions
    ) -> tuple[Change, Record | None]:
        if copy.needs and not rules_for(copy.target).comes_last:
            check_needs(self._plan, self._planned, copy, options)
        change = preflight.try_out(copy, dry_run)
        return change, self._record_after(change, dry_run, options)

    def _write(
        self, copy: FullCopy, applier: Applier, options: WriteOptions
    ) -> tuple[Change, Record | None]:
        """Syncs the copy, unless its repairs are paused because a controller reverts them."""
        if copy.wait and copy.waits(Meanwhile.COMPARE):
            return self._compare(copy, Waiting(copy.wait.message), options)
        if copy.wait and self._waits(copy, Meanwhile.REPAIR_OR_COMPARE):
            return self._compare(copy, ClusterWaiting(copy.wait), options)
        if copy.needs and not self._known_outcome():
            check_needs(self._plan, self._planned, copy, options)
        member = self._plan.snapshot.clients.of(self._target.cluster)
        before, digest = self._record or NO_RECORD, self._planned.digest
        is_same_content, repairs = before.digest == digest, before.repairs
        if is_same_content and fights.pause_left(repairs):
            dry_run = replace(options, dry_run=True)
            trial = push_status(member, copy, self._applier(copy, dry_run).run(), dry_run)
            if repair := find_repair(trial, before, digest):
                fights.check_repair(repairs, repair.fields, repair.managers)
        change = push_status(member, copy, applier.run(), options)
        change = push_resize(member, copy, change, options)
        if repair := find_repair(change, before, digest):
            change = replace(change, cause=repair.cause)
            repairs = fights.count_repair(repairs, repair.fields) if is_same_content else repairs
        if (record := self._record_after(change, applier, options)) is None:
            return change, None if options.dry_run else one_off.record_of_skipped(self._planned)
        change = replace_stuck_pod(self._plan, self._planned, change, options)
        if scaling.AUTOSCALED in applier.members_fields:
            change = replace(change, due_in=scaling.RECHECK_SECONDS)
        return change, replace(record, repairs=repairs)

    def _compare(
        self, copy: FullCopy, otherwise: Waiting, options: WriteOptions
    ) -> tuple[Change, Record | None]:
        # While the copy waits, a refusal means only that it differs. It is not a failure.
        comparer = self._applier(copy, replace(options, dry_run=True))
        with suppress(AlreadyExists, Forbidden, Invalid, NotServed, NotReadyYet):
            trial = comparer.run()
            if trial.action is Action.NONE and trial.after:
                return trial, self._record_after(trial, comparer, options)
        if isinstance(otherwise, ClusterWaiting) and comparer.seen:
            was_there = bool(self._record and self._record.uid)
            if comparer.own_copy:
                raise otherwise.noting("until then, drift of the copy is not repaired")
            if was_there and comparer.live is None:
                raise otherwise.noting("the copy was deleted there, and is not restored until then")
        raise otherwise

    def _hand_over(self, options: WriteOptions) -> Record | None:
        found = find_copy(self._plan, self._target)
        if found is None or marks.is_terminating(found[1]):
            return None
        return unverified_record(hand_over(self._plan, self._planned, *found, options))

    def _hand_over_after_failure(self, options: WriteOptions) -> Record | None:
        """Hands over a copy whose write failed, as it may still name an earlier policy."""
        if self._record and self._record.policy == self._ref:
            return self._record
        try:
            return self._hand_over(options)
        except KubeferryError:
            return self._record

    def _record_after(
        self, change: Change, applier: Applier, options: WriteOptions
    ) -> Record | None:
        """Returns None if there is no copy, or if a dry run has left it out of sync."""
        obj, is_written = change.after, change.action is not Action.NONE
        if obj is None or (is_written and options.dry_run):
            return None
        snapshot, target = self._plan.snapshot, self._target
        member = snapshot.clients.of(target.cluster)
        served, assessed = member.discovery.by_gvr(target.gvr), None
        if self._is_assessed:
            moment = Moment.of(obj, member.transport.clock.now(), is_written)
            inspection = Inspection(snapshot, target, obj, moment, options.ahead.batch_size)
            assessed = assessment.assess(self._planned, inspection, served)
        return Record(
            self._ref,
            self._planned.digest,
            obj["metadata"]["uid"],
            obj["metadata"]["resourceVersion"],
            fingerprint(obj, served),
            is_observed=self._follows_status(),
            source_uid=self._plan.source_uid,
            members_fields=applier.members_fields,
            assessment=assessed,
            request=self._planned.policy.request_digest,
        )

    def _completed(self, result: Result) -> Result:
        """Adds the copy's health, and an outcome for each policy that lost its target."""
        planned, own = self._planned, result.outcomes[result.policy]
        if health := assessment.health_of(planned, result):
            own = replace(own, health=health)
        losers = _outcomes_of_losers(planned, own) if planned.losers else {}
        if isinstance(planned.desired, IgnoredCopy):
            return replace(result, outcomes=losers, is_ignored=True)
        return replace(result, outcomes={result.policy: own} | losers)


def _outcomes_of_losers(planned: PlannedCopy, own: Outcome) -> dict[str, Outcome]:
    lost = Outcome(State.FAILED, "PolicyConflict", f"{planned.policy.ref} places this copy")
    if isinstance(planned.desired, FullCopy) and planned.desired.shared:
        lost = own
    losers = {policy.ref: lost for policy in planned.losers}
    for ref, (how, wanted) in planned.sharers.items():
        losers[ref] = shared_outcome(planned.policy.ref, own, how, wanted)
    return losers
