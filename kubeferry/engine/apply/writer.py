"""Sends a copy's body to its member: by an apply where that works, and otherwise by an update."""

from collections.abc import Callable

from kubeferry.apis import fieldsets
from kubeferry.core.keys import Object
from kubeferry.engine.apply import rewrite
from kubeferry.engine.changes import WriteOptions
from kubeferry.kube.client import CREATE_ONLY, Client, conditional, unchanged
from kubeferry.kube.errors import DuplicateItems, Immutable, Invalid, Unavailable, UnknownFields
from kubeferry.sdk.desired import FullCopy


class Writer:
    def __init__(
        self,
        member: Client,
        copy: FullCopy,
        digest: str,
        options: WriteOptions,
        prepare: Callable[[], None],
    ) -> None:
        """`prepare` is called before each write that is not a dry run."""
        self._prepare = prepare
        self._member = member
        self._target = copy.target
        self._is_lenient = copy.lenient
        self._digest = digest
        self._options = options
        # An apply fails with these errors where a plain create or update succeeds.
        self._apply_only_errors = (
            (DuplicateItems, UnknownFields) if copy.lenient else (DuplicateItems,)
        )

    def create(self, body: Object) -> Object:
        try:
            return self.apply(body, CREATE_ONLY)
        except self._apply_only_errors:
            return self._as_applied(self._member.create(self._target, body, self._options.dry_run))

    def write(self, live: Object, body: Object, dry_run: bool) -> Object:
        """Applies `body`, and falls back to an update if the apply is refused as invalid."""
        # The API server drops our managedFields entry for a version that it no longer serves.
        versions = rewrite.other_versions(live, fieldsets.is_ours)
        if not all(self._member.discovery.by_kind(each, live["kind"]) for each in versions):
            return self._change_version(live, body, dry_run)
        try:
            return self.apply(body, unchanged(live), dry_run)
        except Unavailable as error:
            if "failed to convert" in str(error) and rewrite.other_versions(live, lambda _: True):
                return self._change_version(live, body, dry_run)
            raise
        except Immutable:
            raise
        except Invalid as refusal:
            if not (refusal.fields or isinstance(refusal, self._apply_only_errors)):
                raise
            return self.update(live, body, dry_run)

    def _change_version(self, live: Object, body: Object, dry_run: bool) -> Object:
        """Writes `body` over an object that was last written in another API version."""
        live = rewrite.in_one_version(live)
        if not self._is_lenient:
            # An update would silently drop a field that the member's CRD does not have yet.
            self._member.dry_run_strictly(self._target, rewrite.rewritten(live, body), exists=True)
        return self.update(live, body, dry_run)

    def update(self, live: Object, body: Object, dry_run: bool = False) -> Object:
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

    def apply(self, body: Object, precondition: Object, dry_run: bool = False) -> Object:
        dry_run = self._before_writing(dry_run)
        return self._member.apply(self._target, conditional(body, precondition), dry_run)

    def _before_writing(self, dry_run: bool) -> bool:
        """Returns whether to write as a dry run. A real write needs the lease, and is counted."""
        if dry_run or self._options.dry_run:
            return True
        self._prepare()
        self._options.check_lease()
        self._options.repeats.count(self._target.id, self._digest)
        return False
