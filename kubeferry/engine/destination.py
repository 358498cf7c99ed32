"""Carries out one key's plan on one cluster: writes the wanted copies and prunes the others."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial

from kubeferry.apis import marks
from kubeferry.apis.fingerprint import fingerprint
from kubeferry.apis.records import NOT_RECORDED, SYNCED, Cause, Outcome, Record, State
from kubeferry.core.errors import KubeferryError, NotReadyYet
from kubeferry.core.keys import Key, Object
from kubeferry.engine import assessment, fights
from kubeferry.engine.apply import one_off, preflight, scaling
from kubeferry.engine.apply.applier import Applier
from kubeferry.engine.apply.needs import NeedsMore, Waiting, check_needs, waiting_for_crd
from kubeferry.engine.apply.ownership import AlreadyExists
from kubeferry.engine.apply.repairs import find_repair
from kubeferry.engine.apply.resize import push_resize
from kubeferry.engine.apply.status import push_status
from kubeferry.engine.changes import Action, Change, WriteOptions
from kubeferry.engine.inspection import Inspection
from kubeferry.engine.plan.plan import Plan, PlannedCopy
from kubeferry.engine.plan.sharing import shared_outcome
from kubeferry.engine.plan.waiting import UntouchedCopy
from kubeferry.engine.prune.errors import Abandoned, AwaitsStep, Held, Kept
from kubeferry.engine.prune.unwanted import find_copy, hand_over, prune
from kubeferry.engine.results import Result, outcome_of
from kubeferry.kinds.moment import Moment
from kubeferry.kinds.patches import merge_patch
from kubeferry.kinds.rules import rules_for
from kubeferry.kube.errors import Forbidden, Invalid, NotServed
from kubeferry.sdk.desired import FullCopy, IgnoredCopy, Meanwhile, RenderError

# If a key has more copies than this on one cluster, they are written in parallel.
_FEW_COPIES = 16


class Destination:
    """One cluster's part of a plan. `records` says what is known of the key's existing copies."""

    def __init__(self, plan: Plan, cluster: str, records: Mapping[Key, Record]) -> None:
        self._plan = plan
        self._cluster = cluster
        self._records = {key.id: record for key, record in records.items()}
        self._planned = plan.copies_on(cluster)
        unwanted = {key.id: (key, record) for key, record in records.items()}
        for target_id, (policy, deletion) in plan.deletions.items():
            unwanted[target_id] = deletion.target, Record(policy.ref)
        self._unwanted = [
            (key, record)
            for key, record in unwanted.values()
            if key.cluster == cluster and key.id not in plan.copies
        ]

    @property
    def needs_requests(self) -> bool:
        """Whether `run` would send any request to the cluster."""
        return bool(self._unwanted) or any(map(self._needs_requests, self._planned))

    def run(self, options: WriteOptions) -> list[Result]:
        steps = [
            *(partial(self._place, each, options) for each in self._planned),
            *(partial(self._prune, target, record, options) for target, record in self._unwanted),
        ]
        if len(steps) <= _FEW_COPIES:
            return [step() for step in steps]
        with ThreadPoolExecutor(self._plan.snapshot.settings.cluster_concurrency) as pool:
            return list(pool.map(lambda step: step(), steps))

    def skip(self, why: Outcome) -> list[Result]:
        """Returns results without contacting the cluster. Out-of-sync copies report `why`."""
        unpruned = replace(why, cause=Cause.PRUNING)
        results = [
            Result(target, record.policy, self._records.get(target.id), {record.policy: unpruned})
            for target, record in self._unwanted
        ]
        for planned in self._planned:
            result = self._untouched(planned, self._record(planned), why)
            results.append(self._completed(planned, result))
        return results

    def _record(self, planned: PlannedCopy) -> Record | None:
        return self._records.get(planned.desired.target.id)

    def _known_outcome(self, planned: PlannedCopy) -> Outcome | None:
        """Returns the outcome if it is known without reading the copy, and otherwise None."""
        record, desired = self._record(planned), planned.desired
        if isinstance(desired, RenderError):
            state = State.PENDING if isinstance(desired, UntouchedCopy) else State.FAILED
            return Outcome(state, desired.reason, self._plan.mask(desired.message))
        if record and record.fingerprint and record.digest == planned.digest:
            return SYNCED
        if one_off.has_succeeded(planned, record):
            return SYNCED
        if planned.policy.suspended:
            return Outcome(State.PENDING, "Suspended", f"{planned.policy.ref} is suspended")
        if desired.wait and self._waits(planned, Meanwhile.REPAIR):
            return Outcome(State.PENDING, Waiting.reason, desired.wait.message, cause=Cause.WAITING)
        return None

    def _waits(self, planned: PlannedCopy, meanwhile: Meanwhile) -> bool:
        """Whether the copy waits for a step. It does only if its content is new to the cluster."""
        record, desired = self._record(planned), planned.desired
        is_new = record is None or record.digest != planned.digest
        return is_new and isinstance(desired, FullCopy) and desired.waits(meanwhile)

    def _copy_to_apply(self, planned: PlannedCopy) -> FullCopy | None:
        """Returns the desired copy if the live one has to be read or written."""
        desired = planned.desired
        if isinstance(desired, RenderError) or planned.policy.suspended:
            return None
        record = self._record(planned)
        if self._waits(planned, Meanwhile.REPAIR) or one_off.has_succeeded(planned, record):
            return None
        is_unobserved = self._follows_status(planned) and not (record and record.is_observed)
        is_unassessed = assessment.rule_to_follow(planned) and (
            not assessment.current(planned, record) or assessment.seconds_left(record) == 0
        )
        is_autoscaled = record and scaling.AUTOSCALED in record.members_fields
        must_read = desired.reports_back or is_unobserved or is_unassessed or is_autoscaled
        return desired if must_read or not self._known_outcome(planned) else None

    def _follows_status(self, planned: PlannedCopy) -> bool:
        syncer = self._plan.snapshot.syncers[planned.policy.ref]
        is_assessed = assessment.rule_to_follow(planned) is not None
        return is_assessed or planned.desired.target.gvr.type in syncer.declared.status_types

    def _needs_requests(self, planned: PlannedCopy) -> bool:
        # A copy is written only once its policy's footprint lists it, so it can always be found.
        if not planned.policy.has_recorded(planned.desired.target):
            return False
        record = self._record(planned)
        contenders = (policy.ref for policy in (planned.policy, *planned.losers))
        return bool(self._copy_to_apply(planned) or (record and record.policy not in contenders))

    def _untouched(self, planned: PlannedCopy, record: Record | None, otherwise: Outcome) -> Result:
        ref, outcome = planned.policy.ref, self._known_outcome(planned) or otherwise
        if record and outcome is SYNCED and record.source_uid != self._plan.source_uid:
            record = replace(record, source_uid=self._plan.source_uid)
        if record and record.is_observed and not self._follows_status(planned):
            record = replace(record, is_observed=False)
        return Result(planned.desired.target, ref, record, {ref: outcome})

    def _place(self, planned: PlannedCopy, options: WriteOptions) -> Result:
        result = self._sync(planned, options)
        copy = planned.desired
        if options.dry_run and isinstance(result.error, NeedsMore) and isinstance(copy, FullCopy):
            # A dry run does not create what the copy waits for, so report the write that would come
            # after the wait.
            action = Action.UPDATE if result.copy else Action.CREATE
            after = merge_patch(result.copy, copy.body) if result.copy else copy.body
            result = replace(result, change=Change(action, result.copy, after))
        return self._completed(planned, result)

    def _sync(self, planned: PlannedCopy, options: WriteOptions) -> Result:
        target, ref, record = planned.desired.target, planned.policy.ref, self._record(planned)
        if not (options.dry_run or self._needs_requests(planned)):
            return self._untouched(planned, record, NOT_RECORDED)
        applier = None
        try:
            if (copy := self._copy_to_apply(planned)) is None:
                return self._untouched(planned, self._hand_over(planned, options), NOT_RECORDED)
            is_trial = self._waits(planned, Meanwhile.DRY_RUN)
            how = replace(options, dry_run=True) if is_trial else options
            applier = Applier(self._plan, planned, copy, record or Record(), how)
            with waiting_for_crd(self._plan, planned), preflight.explaining_refusals(copy):
                write = self._try_out if is_trial else self._write
                change, record = write(planned, copy, applier, options)
            return Result(target, ref, record, {ref: SYNCED}, change, seen=True, copy=change.after)
        except KubeferryError as error:
            if applier is None:
                return self._failed(Result(target, ref, record), error, None)
            if ours := applier.own_copy:
                record = self._hand_over_after_failure(planned, record, options)
            occupied = bool(applier.live if applier.seen else record)
            found = Result(target, ref, record, seen=applier.seen, copy=ours, occupied=occupied)
            return self._failed(found, error, applier.live)

    def _try_out(
        self, planned: PlannedCopy, copy: FullCopy, dry_run: Applier, options: WriteOptions
    ) -> tuple[Change, Record | None]:
        if copy.needs and not rules_for(copy.target).comes_last:
            check_needs(self._plan, planned, copy, options)
        change = preflight.try_out(copy, dry_run)
        if change.after is None:
            return change, None
        record = self._record_of(planned, change.after, options)
        return change, replace(record, members_fields=dry_run.members_fields)

    def _write(
        self, planned: PlannedCopy, copy: FullCopy, applier: Applier, options: WriteOptions
    ) -> tuple[Change, Record | None]:
        """Syncs the copy, unless its repairs are paused because a controller reverts them."""
        member = self._plan.snapshot.clients.of(self._cluster)
        before = self._record(planned) or Record()
        is_same_content, repairs = before.digest == planned.digest, before.repairs
        dry_run = replace(options, dry_run=True)
        if copy.wait and copy.waits(Meanwhile.COMPARE):
            # While the copy waits, a refusal means only that it differs. It is not a failure.
            with suppress(AlreadyExists, Forbidden, Invalid, NotServed, NotReadyYet):
                comparer = Applier(self._plan, planned, copy, before, dry_run)
                trial = comparer.run()
                if trial.action is Action.NONE and trial.after:
                    record = self._record_of(planned, trial.after, options)
                    return trial, replace(record, members_fields=comparer.members_fields)
            raise Waiting(copy.wait.message)
        if copy.needs and not self._known_outcome(planned):
            check_needs(self._plan, planned, copy, options)
        if is_same_content and fights.pause_left(repairs):
            trial = Applier(self._plan, planned, copy, before, dry_run).run()
            trial = push_status(member, copy, trial, dry_run)
            if repair := find_repair(trial, before, planned.digest):
                fights.check_repair(repairs, repair.fields, repair.managers)
        change = push_status(member, copy, applier.run(), options)
        change = push_resize(member, copy, change, options)
        if repair := find_repair(change, before, planned.digest):
            change = replace(change, cause=repair.cause)
            repairs = fights.count_repair(repairs, repair.fields) if is_same_content else repairs
        is_to_be_written = options.dry_run and change.action is not Action.NONE
        if is_to_be_written or change.after is None:
            return change, None
        record = self._record_of(planned, change.after, options, change.action)
        if scaling.AUTOSCALED in applier.members_fields:
            change = replace(change, due_in=scaling.RECHECK_SECONDS)
        return change, replace(record, repairs=repairs, members_fields=applier.members_fields)

    def _hand_over(self, planned: PlannedCopy, options: WriteOptions) -> Record | None:
        found = find_copy(self._plan, planned.desired.target)
        if found is None or marks.is_terminating(found[1]):
            return None
        return _unverified_record(hand_over(self._plan, planned, *found, options))

    def _hand_over_after_failure(
        self, planned: PlannedCopy, record: Record | None, options: WriteOptions
    ) -> Record | None:
        """Hands over a copy whose write failed, as it may still name an earlier policy."""
        if record and record.policy == planned.policy.ref:
            return record
        try:
            return self._hand_over(planned, options)
        except KubeferryError:
            return record

    def _prune(self, target: Key, record: Record, options: WriteOptions) -> Result:
        result, live = Result(target, record.policy, record), None
        gone = replace(result, record=None, seen=True)
        try:
            found = find_copy(self._plan, target)
            if found is None:
                return gone
            target, live = found
            record = _unverified_record(live)
            result = Result(target, record.policy, record, seen=True, copy=live, occupied=True)
            change = prune(self._plan, target, live, options)
            if change.action is Action.NONE:
                return replace(result, change=change)
            # A finalizer or grace period can keep the copy alive, and the source waits for it.
            is_awaited = target.id in self._plan.deletions and not options.dry_run
            if is_awaited and (left := find_copy(self._plan, target)):
                return replace(result, change=change, copy=left[1])
            return replace(gone, change=change)
        except Abandoned:
            return gone
        except Kept as why:
            state = State.HELD if isinstance(why, Held) else State.PENDING
            message = f"the copy is not wanted, but {why}"
            kept = Outcome(state, why.reason, message, cause=_cause_of(why))
            later = Change(Action.NONE, due_in=why.due_in)
            return replace(result, outcomes={result.policy: kept}, change=later)
        except KubeferryError as error:
            result = self._failed(result, error, live)
            failed = replace(result.outcomes[result.policy], cause=Cause.PRUNING)
            return replace(result, outcomes={result.policy: failed})

    def _record_of(
        self, planned: PlannedCopy, obj: Object, options: WriteOptions, action: Action = Action.NONE
    ) -> Record:
        target, metadata = planned.desired.target, obj["metadata"]
        snapshot = self._plan.snapshot
        member = snapshot.clients.of(self._cluster)
        served, assessed = member.discovery.by_gvr(target.gvr), None
        if assessment.rule_to_follow(planned):
            moment = Moment.of(obj, member.transport.clock.now(), action is not Action.NONE)
            inspection = Inspection(snapshot, target, obj, moment, options.ahead.batch_size)
            assessed = assessment.assess(planned, inspection, served)
        return Record(
            planned.policy.ref,
            planned.digest,
            metadata["uid"],
            metadata["resourceVersion"],
            fingerprint(obj, served),
            is_observed=self._follows_status(planned),
            source_uid=self._plan.source_uid,
            assessment=assessed,
        )

    def _failed(self, result: Result, error: KubeferryError, live: Object | None) -> Result:
        outcome = outcome_of(self._plan, error, live)
        # The failed write may still have been stored, so the record can no longer be trusted.
        is_in_doubt = result.record and not isinstance(error, preflight.Postponed)
        record = (
            replace(result.record, fingerprint="")
            if result.record and is_in_doubt
            else result.record
        )
        outcomes, later = {result.policy: outcome}, Change(Action.NONE, due_in=error.due_in)
        return replace(result, record=record, outcomes=outcomes, change=later, error=error)

    def _completed(self, planned: PlannedCopy, result: Result) -> Result:
        """Adds the copy's health, and an outcome for each policy that lost its target."""
        own = result.outcomes[result.policy]
        if health := assessment.health_of(planned, result):
            own = replace(own, health=health)
        lost = Outcome(State.FAILED, "PolicyConflict", f"{planned.policy.ref} places this copy")
        if isinstance(planned.desired, FullCopy) and planned.desired.shared:
            lost = own
        losers = {policy.ref: lost for policy in planned.losers}
        for ref, (how, wanted) in planned.sharers.items():
            losers[ref] = shared_outcome(planned.policy.ref, own, how, wanted)
        counted = {} if isinstance(planned.desired, IgnoredCopy) else {result.policy: own}
        return replace(result, outcomes=counted | losers)


def _cause_of(why: Kept) -> Cause:
    if isinstance(why, AwaitsStep):
        return Cause.PRUNABLE
    return Cause.PRUNING if isinstance(why, Held) else Cause.KEPT


def _unverified_record(live: Object) -> Record:
    """Returns the record of a copy that exists, but whose content has not been compared."""
    return Record(marks.annotations(live).get(marks.POLICY, ""), uid=live["metadata"]["uid"])
