"""Makes one copy match its plan. Every write is conditional on what was last read."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from kubeferry.apis import fieldsets, marks
from kubeferry.apis.fingerprint import fingerprint
from kubeferry.apis.records import Record
from kubeferry.core.errors import KubeferryError, NotReadyYet
from kubeferry.core.keys import Object
from kubeferry.engine.apply import drift, immutable, recreation, rewrite, scaling
from kubeferry.engine.apply.authorship import Authorship
from kubeferry.engine.apply.namespaces import create_namespace
from kubeferry.engine.apply.ownership import AlreadyExists, Claim, Unmanaged, claim
from kubeferry.engine.changes import Action, Change, WriteOptions
from kubeferry.engine.plan.ignored import with_live_values, without
from kubeferry.engine.plan.plan import Plan, PlannedCopy
from kubeferry.engine.prune.deletion import delete_to_recreate
from kubeferry.engine.prune.proof import prove_recreation
from kubeferry.kube.client import CREATE_ONLY, conditional, unchanged
from kubeferry.kube.errors import (
    Conflict,
    DuplicateItems,
    Forbidden,
    Immutable,
    Invalid,
    NamespaceNotFound,
    NamespaceTerminating,
    NotFound,
    Unavailable,
    UnknownFields,
)
from kubeferry.sdk.desired import FullCopy
from kubeferry.sdk.rules import rules_for

# A controller on the member may write between our read and our write, but seldom each time.
_ATTEMPTS = 4


class Terminating(KubeferryError):
    reason = "Terminating"


class Frozen(NotReadyYet):
    reason = "Kept"
    retryable = False


class Applier:
    def __init__(
        self,
        plan: Plan,
        planned: PlannedCopy,
        copy: FullCopy,
        record: Record,
        options: WriteOptions,
    ) -> None:
        self._plan = plan
        self._planned = planned
        self._copy = copy
        self._record = record
        self._options = options
        self._target = copy.target
        self._hub_id = plan.snapshot.hub.id
        self._member = plan.snapshot.client_for(copy.target.cluster)
        # An apply fails with these errors where a plain create or update succeeds.
        self._apply_only_errors = (
            (DuplicateItems, UnknownFields) if copy.lenient else (DuplicateItems,)
        )
        self._rules = rules_for(copy.target)
        # The hub may have an object of a manifest's name, but that is not its source.
        source = plan.source[1] if plan.source and not copy.is_stored else None
        self._authorship = Authorship(self._rules, source, record, copy.exact)
        self._scaling = scaling.Scaling(plan.snapshot, copy.target)
        #: The object as last read. Callers need it to mask its secret values in errors.
        self.live: Object | None = None
        #: Whether the target has been read.
        self.seen = False

    @property
    def own_copy(self) -> Object | None:
        """The object as last read, if it is the copy of this source and is not stale."""
        live = self.live
        is_ours = live and marks.is_copy_of(live, self._hub_id, self._plan.key.id)
        return live if live and is_ours and not recreation.is_stale(self._copy, live) else None

    @property
    def members_fields(self) -> tuple[str, ...]:
        is_autoscaled = self._scaling.is_autoscaled
        return (*self._authorship.members_fields, *([scaling.AUTOSCALED] if is_autoscaled else ()))

    def run(self) -> Change:
        try:
            return self._run()
        except Invalid as refusal:
            # The member allocates its own value in place of one that the hub may have allocated.
            carried = self._authorship.carried(self._copy.body)
            if not (
                refusal.fields and set(map(immutable.pointer_to, refusal.fields)) <= {*carried}
            ):
                raise
            self._copy = replace(self._copy, body=without(self._copy.body, carried))
            return self._run()

    def _run(self) -> Change:
        copy = self._copy
        is_changed = self._record.digest != self._planned.digest
        depends_on_live = copy.ignored or copy.involves_status or copy.body_for
        depends_on_kind = self._rules.binding or scaling.may_scale(self._target)
        needs_live = depends_on_live or depends_on_kind or not (copy.update and is_changed)
        may_exist = self._record != Record() or copy.adopt or copy.optional or not copy.create
        refusal: Forbidden | None = None
        if self._options.is_new and not (may_exist or self._rules.is_standard(copy.body)):
            # The read is spared. Any refusal is judged again below, with the object that is there.
            try:
                with suppress(Conflict, Invalid):
                    return self._create(Action.CREATE)
            except Forbidden as error:
                refusal = error
        if self._record.fingerprint and not (needs_live or self._authorship.needs_live(copy.body)):
            # The copy has not changed since our last write, so apply without reading it first.
            with suppress(Conflict, Invalid, NotFound, NamespaceNotFound):
                known = {"uid": self._record.uid, "resourceVersion": self._record.resource_version}
                return Change(Action.UPDATE, None, self._apply(self._body(None), known))
        # A create fails if the copy exists after all. Where none follows, a GET confirms absence.
        must_be_sure = not self._copy.create
        for _ in range(_ATTEMPTS):
            self.live = self._options.ahead.get(self._member, self._target, must_be_sure)
            self.seen = True
            if refusal and not self.live:
                raise refusal
            with suppress(Conflict, NotFound):
                return self._update(self.live) if self.live else self._create(Action.CREATE)
        raise Conflict("something else keeps changing the object")

    def _body(self, live: Object | None) -> Object:
        """Returns the body to write, with our marks and what is the member's own in `live`."""
        body = self._copy.body
        if live:
            body = self._copy.body_for(live) if self._copy.body_for else body
            carried = with_live_values(body, live, self._copy.ignored)
            body = with_live_values(carried, body, self._copy.mutable)
            body = self._authorship.respecting(body, live)
            body = body if self._copy.has_share else self._scaling.respecting(body, live)
        else:
            body = self._authorship.for_creation(body)
        return marks.with_ownership(body, self._hub_id, self._plan.key.id, self._planned.policy.ref)

    def _create(self, action: Action) -> Change:
        if not self._copy.create:
            return Change(Action.NONE)
        body = self._body(None)
        try:
            return Change(action, self.live, self._create_object(body))
        except (NamespaceNotFound, NamespaceTerminating) as error:
            if self._options.dry_run and isinstance(error, NamespaceNotFound):
                return Change(action, None, body)
            if not self._copy.makes_namespace:
                raise NotReadyYet(
                    f"namespace {self._target.namespace} is not ready for the copy"
                ) from None
            if isinstance(error, NamespaceTerminating):
                raise
        self._options.check_lease()
        create_namespace(self._member, self._target, self._hub_id)
        return Change(action, self.live, self._create_object(body))

    def _create_object(self, body: Object) -> Object:
        try:
            return self._apply(body, CREATE_ONLY)
        except self._apply_only_errors:
            return self._as_applied(self._member.create(self._target, body, self._options.dry_run))

    def _update(self, live: Object) -> Change:
        ownership = self._claim(live)
        if ownership is None:
            return Change(Action.NONE, live)
        if ownership is Claim.OURS and recreation.is_stale(self._copy, live):
            return self._replace_stale(live)
        if marks.is_terminating(live) and self._copy.create:
            raise Terminating("the copy is being deleted; it will be made again once it is gone")
        if marks.is_terminating(live) or self._is_as_recorded(live):
            return Change(Action.NONE, live, live)
        body = self._body(live)
        if not self._copy.update:
            if ownership is Claim.OURS and drift.is_in_step(body, live, fieldsets.ours(live)):
                return Change(Action.NONE, live, live)
            raise Frozen("the copy is not changed until the mistake in its policy is fixed")
        if self._copy.is_stored:
            immutable.check_binding(self._rules.binding, body, live)
        try:
            after = self._bring_in_step(live, body, ownership)
        except Immutable as refusal:
            if fields := immutable.admission_made(self._member, self._target, live, body, refusal):
                after = self._bring_in_step(live, with_live_values(body, live, fields), ownership)
            elif recreation.is_allowed(self._plan, self._planned, self._record, live):
                immutable.check_replacement(self._member, self._target, self._body(None))
                return self._recreate(live)
            else:
                raise
        if ownership is Claim.ADOPTING:
            return Change(Action.ADOPT, live, after)
        changed = drift.content(after) != drift.content(live)
        return Change(Action.UPDATE if changed else Action.NONE, live, after)

    def _is_as_recorded(self, live: Object) -> bool:
        """Whether nothing but the status has changed since this same content was applied."""
        record, served = self._record, self._member.discovery.by_gvr(self._target.gvr)
        if scaling.AUTOSCALED in record.members_fields:
            return False
        return (record.digest, record.fingerprint) == (
            self._planned.digest,
            fingerprint(live, served),
        )

    def _claim(self, live: Object) -> Claim | None:
        """Returns our claim on the object, and raises if we may not write to it.

        Returns None if someone else owns the object and the copy is optional, so nothing is
        written.
        """
        copy, syncer = self._copy, self._plan.snapshot.syncers[self._planned.policy.ref]
        if problem := syncer.unmanaged_reason(live):
            raise Unmanaged(problem)
        marked_as = (self._hub_id, self._plan.key.id)
        try:
            return claim(
                live, *marked_as, self._record.uid, copy.adopt, syncer.declared.conflict_advice
            )
        except AlreadyExists:
            if copy.optional or self._rules.is_standard(copy.body):
                return None
            raise

    def _replace_stale(self, live: Object) -> Change:
        recreation.check_stale_copy(self._target, live, self._options.permits)
        return self._recreate(live)

    def _bring_in_step(self, live: Object, body: Object, ownership: Claim) -> Object:
        """Writes `body` over `live` if they differ, and returns the resulting object."""
        if ownership is not Claim.OURS:
            heir_label, left_out = self._copy.successor_to, self._authorship.left_out
            taken = rewrite.taking_over(live, rewrite.is_author, heir_label, but=left_out)
            return self._rewrite(taken, body)
        if self._copy.exact:
            claimed = rewrite.taking_over(live, fieldsets.is_user_entry)
            if not drift.is_in_step(body, live, fieldsets.ours(claimed)):
                return self._write_if_different(live, partial(self._rewrite, claimed, body))
        has_update_entry = rewrite.has_update_entry(live)
        if not has_update_entry and drift.is_in_step(body, live, fieldsets.ours(live)):
            return live
        same_source = self._record.digest == self._planned.digest
        all_fields = fieldsets.written_by(live, lambda _: True)
        # Look for renamed list items only if someone else has changed the copy. While the record
        # has a fingerprint, only the status can have changed.
        trimmed = (
            live
            if self._record.fingerprint
            else drift.without_renamed_items(live, body, all_fields, by_position=same_source)
        )
        if has_update_entry or trimmed != live:
            return self._rewrite(rewrite.taking_over(trimmed, fieldsets.is_ours), body)
        # The desired content has changed, so a dry run to look for a difference would be wasted.
        if self._record.digest and not (same_source or self._copy.involves_status):
            return self._write(live, body, self._options.dry_run)
        return self._write_if_different(live, partial(self._write, live, body))

    def _write_if_different(self, live: Object, write: Callable[[bool], Object]) -> Object:
        """Writes only if a dry run shows that the object would change.

        An apparent difference may come from a default or a webhook, which only the server knows.
        """
        result = write(True)
        if self._options.dry_run:
            return result
        return live if drift.content(result) == drift.content(live) else write(False)

    def _write(self, live: Object, body: Object, dry_run: bool) -> Object:
        """Applies `body`, and falls back to an update if the apply is refused as invalid."""
        # The server forgets what we wrote in a version that it no longer serves.
        versions = rewrite.other_versions(live, fieldsets.is_ours)
        if not all(self._member.discovery.by_kind(each, live["kind"]) for each in versions):
            return self._change_version(live, body, dry_run)
        try:
            return self._apply(body, unchanged(live), dry_run)
        except Unavailable as error:
            if "failed to convert" in str(error) and rewrite.other_versions(live, lambda _: True):
                return self._change_version(live, body, dry_run)
            raise
        except Immutable:
            raise
        except Invalid as refusal:
            if not (refusal.fields or isinstance(refusal, self._apply_only_errors)):
                raise
            return self._rewrite(live, body, dry_run)

    def _change_version(self, live: Object, body: Object, dry_run: bool) -> Object:
        """Writes `body` over an object that was last written in another API version."""
        live = rewrite.in_one_version(live)
        if not self._copy.lenient:
            # An update would silently drop a field that the member's CRD does not have yet.
            self._member.dry_run_strictly(self._target, rewrite.rewritten(live, body), exists=True)
        return self._rewrite(live, body, dry_run)

    def _rewrite(self, live: Object, body: Object, dry_run: bool = False) -> Object:
        """Writes `body` with an update instead of an apply."""
        dry_run = self._before_writing(dry_run)
        try:
            result = self._member.update(self._target, rewrite.rewritten(live, body), dry_run)
        except Immutable:
            raise
        except Invalid as refusal:
            # Our fields may clash with another manager's, as `value` does with `valueFrom`. Try
            # again, replacing the whole list or parent of each refused field.
            if not (exact := rewrite.lists_and_unions(refusal.fields)):
                raise
            self._options.check_lease()
            result = self._member.update(
                self._target, rewrite.rewritten(live, body, exact), dry_run
            )
        return result if dry_run else self._as_applied(result)

    def _as_applied(self, obj: Object) -> Object:
        """Records the fields that we created or updated as applied, so an apply can remove them."""
        if self._options.dry_run or not rewrite.has_update_entry(obj):
            return obj
        entries = fieldsets.entries(rewrite.taking_over(obj, fieldsets.is_ours))
        self._options.check_lease()
        change = {"metadata": {**unchanged(obj), "managedFields": entries}}
        return self._member.patch(self._target, change)

    def _recreate(self, live: Object) -> Change:
        body, dry_run = self._body(None), self._options.dry_run
        if not marks.is_terminating(live):
            snapshot = self._plan.snapshot
            if not dry_run:
                snapshot = prove_recreation(self._plan, self._planned)
            delete_to_recreate(snapshot, self._target, live, body, self._options)
        if dry_run:
            return Change(Action.RECREATE, live, body)
        if self._member.get(self._target):
            raise NotReadyYet("the earlier copy is still being deleted")
        return self._create(Action.RECREATE)

    def _apply(self, body: Object, precondition: Object, dry_run: bool = False) -> Object:
        dry_run = self._before_writing(dry_run)
        return self._member.apply(self._target, conditional(body, precondition), dry_run)

    def _before_writing(self, dry_run: bool) -> bool:
        """Returns whether to write as a dry run. A real write needs the lease, and is counted."""
        if dry_run or self._options.dry_run:
            return True
        self._options.check_lease()
        self._options.repeats.count(self._target.id, self._planned.digest)
        return False
