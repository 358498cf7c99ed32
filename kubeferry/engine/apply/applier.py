"""Makes one copy match its plan. Every write is conditional on what was last read."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from kubeferry.apis import fieldsets, marks
from kubeferry.apis.fingerprint import fingerprint
from kubeferry.apis.records import Record
from kubeferry.core.errors import KubeferryError, NotReadyYet
from kubeferry.core.keys import Object
from kubeferry.engine.apply import (
    drift,
    immutable,
    namespaces,
    one_off,
    recreation,
    scaling,
)
from kubeferry.engine.apply.authorship import Authorship
from kubeferry.engine.apply.ownership import AlreadyExists, Ownership, Unmanaged, ownership_of
from kubeferry.engine.apply.update import Update
from kubeferry.engine.apply.writer import Writer
from kubeferry.engine.changes import Action, Change, WriteOptions
from kubeferry.engine.plan.ignored import with_live_values, without
from kubeferry.engine.plan.plan import Plan, PlannedCopy
from kubeferry.engine.prune.deletion import delete_to_recreate
from kubeferry.engine.prune.proof import prove_due, prove_recreation
from kubeferry.kinds.rules import rules_for
from kubeferry.kube.client import unchanged
from kubeferry.kube.errors import (
    Conflict,
    Forbidden,
    Immutable,
    Invalid,
    NamespaceNotFound,
    NamespaceTerminating,
    NotFound,
)
from kubeferry.sdk.desired import FullCopy, Meanwhile, OneOff

# A controller on the member may write between our read and our write, but rarely every time.
_ATTEMPTS = 4
NO_RECORD = Record()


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
        self._member = plan.snapshot.clients.of(copy.target.cluster)
        secure = partial(namespaces.secure_before_write, plan.snapshot, copy, options)
        self._writer = Writer(self._member, copy, planned.digest, options, secure)
        self._rules = rules_for(copy.target)
        # A manifest's source is never an object on the hub, even one with the same name.
        source = plan.source[1] if plan.source and not copy.is_stored else None
        self._authorship = Authorship(self._rules, source, record, copy.exact, copy.is_stored)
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
            # If the refused values were allocated by the hub, such as node ports, leave them out so
            # that the member allocates its own.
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
        needs_live = (
            depends_on_live or depends_on_kind or copy.wait or copy.one_off or not is_changed
        )
        may_exist = self._record != NO_RECORD or copy.adopt or copy.optional or not copy.create
        refusal: Forbidden | None = None
        if self._options.is_new and not (may_exist or self._rules.is_standard(copy.body)):
            # Create without a GET. If that is refused, GET the object and check again.
            try:
                with suppress(Conflict, Invalid):
                    return self._create(Action.CREATE)
            except Forbidden as error:
                refusal = error
        if self._record.fingerprint and not (needs_live or self._authorship.needs_live(copy.body)):
            # The copy has not changed since our last write, so apply without reading it first.
            with suppress(Conflict, Invalid, NotFound, NamespaceNotFound):
                known = {"uid": self._record.uid, "resourceVersion": self._record.resource_version}
                return Change(Action.UPDATE, None, self._writer.apply(self._body(None), known))
        # A list may miss the copy. A create would reveal that, but without one a GET is needed.
        must_be_sure = not self._copy.create or copy.one_off is not None
        for _ in range(_ATTEMPTS):
            self.live = self._options.ahead.get(self._member, self._target, must_be_sure)
            self.seen = True
            if refusal and not self.live:
                raise refusal
            with suppress(Conflict, NotFound):
                return self._update(self.live) if self.live else self._create(Action.CREATE)
        raise Conflict("something else keeps changing the object")

    def _body(self, live: Object | None) -> Object:
        """Returns the body to write: with ownership labels, and the member's values in `live`."""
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
        if not self._may_create(action):
            return Change(Action.NONE)
        body = self._body(None)
        try:
            return Change(action, self.live, self._writer.create(body))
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
        namespaces.create_for(self._plan.snapshot, self._plan.key, self._target)
        return Change(action, self.live, self._writer.create(body))

    def _may_create(self, action: Action) -> bool:
        run = self._copy.one_off
        if run is None:
            return self._copy.create
        is_recorded = action is Action.CREATE and self._record.digest == self._planned.digest
        if is_recorded or not self._copy.create:
            one_off.check_deleted(run)
            return False
        if not self._options.dry_run:
            prove_due(self._plan, self._planned)
        return True

    def _update(self, live: Object) -> Change:
        ownership = self._ownership(live)
        if ownership is None:
            return Change(Action.NONE, live)
        if self._copy.one_off:
            return self._run_once(self._copy.one_off, live)
        if ownership is Ownership.OURS and recreation.is_stale(self._copy, live):
            return self._replace_stale(live)
        if marks.is_terminating(live) and self._copy.create:
            raise Terminating("the copy is being deleted; it will be made again once it is gone")
        if marks.is_terminating(live) or self._is_as_recorded(live):
            return Change(Action.NONE, live, live)
        body = self._body(live)
        if self._copy.wait and self._copy.waits(Meanwhile.CREATE):
            if ownership is Ownership.OURS and drift.is_in_sync(body, live, fieldsets.ours(live)):
                return Change(Action.NONE, live, live)
            raise Frozen(self._copy.wait.message)
        if self._copy.is_stored:
            immutable.check_binding(self._rules.binding, body, live)
        # The watch may not have reported yet that someone has changed the copy.
        record = self._record if self._is_untouched(live) else replace(self._record, fingerprint="")
        update = Update(self._writer, self._planned, self._copy, record, self._options)
        write = partial(update.write, live, ownership=ownership, left_out=self._authorship.left_out)
        try:
            after = write(body)
        except Immutable as refusal:
            if fields := immutable.changed_by_admission(
                self._member, self._target, live, body, refusal
            ):
                after = write(with_live_values(body, live, fields))
            elif recreation.is_allowed(self._plan, self._planned, self._record, live):
                immutable.check_replacement(self._member, self._target, self._body(None))
                return self._recreate(live)
            else:
                raise
        if ownership is Ownership.ADOPTING:
            return Change(Action.ADOPT, live, after)
        changed = drift.content(after) != drift.content(live)
        return Change(Action.UPDATE if changed else Action.NONE, live, after)

    def _run_once(self, run: OneOff, live: Object) -> Change:
        is_this_run = one_off.is_same_run(run, live) or (run.adopts and self._has_same_spec(live))
        if is_this_run and not one_off.is_due_again(run, live):
            return Change(Action.NONE, live, live)
        one_off.check_replaceable(self._copy, live)
        immutable.check_replacement(self._member, self._target, self._body(None))
        return self._recreate(live)

    def _has_same_spec(self, live: Object) -> bool:
        try:
            trial = self._writer.apply(self._body(live), unchanged(live), dry_run=True)
        except Immutable as refusal:
            changed = immutable.changed_by_admission
            return bool(changed(self._member, self._target, live, self._body(live), refusal))
        except Invalid:
            return False
        return bool(trial["spec"] == live["spec"])

    def _is_as_recorded(self, live: Object) -> bool:
        """Whether nothing but the status has changed since this same content was applied."""
        if scaling.AUTOSCALED in self._record.members_fields:
            return False
        return self._record.digest == self._planned.digest and self._is_untouched(live)

    def _is_untouched(self, live: Object) -> bool:
        """Whether nothing but the status has changed since the last write."""
        served = self._member.discovery.by_gvr(self._target.gvr)
        return self._record.fingerprint == fingerprint(live, served)

    def _ownership(self, live: Object) -> Ownership | None:
        """Returns why kubeferry may write to the object, and raises if it may not.

        Returns None if someone else owns the object and the copy is optional, so nothing is
        written.
        """
        copy, syncer = self._copy, self._plan.snapshot.syncers[self._planned.policy.ref]
        if problem := syncer.unmanaged_reason(live):
            raise Unmanaged(problem)
        marked_as = (self._hub_id, self._plan.key.id)
        try:
            return ownership_of(
                live, *marked_as, self._record.uid, copy.adopt, syncer.declared.conflict_advice
            )
        except AlreadyExists:
            if copy.optional or self._rules.is_standard(copy.body):
                return None
            raise

    def _replace_stale(self, live: Object) -> Change:
        recreation.check_stale_copy(self._target, live, self._options.permits)
        return self._recreate(live)

    def _recreate(self, live: Object) -> Change:
        body, dry_run = self._body(None), self._options.dry_run
        if not marks.is_terminating(live):
            snapshot = self._plan.snapshot
            if not dry_run:
                prove = prove_due if self._copy.one_off else prove_recreation
                snapshot = prove(self._plan, self._planned)
            delete_to_recreate(snapshot, self._target, live, body, self._options)
        if dry_run:
            return Change(Action.RECREATE, live, body)
        if self._member.get(self._target):
            raise NotReadyYet("the earlier copy is still being deleted")
        return self._create(Action.RECREATE)
