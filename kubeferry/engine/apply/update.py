"""Updates an existing copy in place, and only if that would change it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from kubeferry.apis import fieldsets
from kubeferry.apis.records import Record
from kubeferry.core.keys import Object
from kubeferry.engine.apply import drift, rewrite
from kubeferry.engine.apply.ownership import Ownership
from kubeferry.engine.apply.writer import Writer
from kubeferry.engine.changes import WriteOptions
from kubeferry.engine.plan.plan import PlannedCopy
from kubeferry.sdk.desired import FullCopy


@dataclass(frozen=True)
class Update:
    _writer: Writer
    _planned: PlannedCopy
    _copy: FullCopy
    _record: Record
    _options: WriteOptions

    def write(
        self, live: Object, body: Object, ownership: Ownership, left_out: Sequence[tuple[str, ...]]
    ) -> Object:
        """Writes `body` over `live` if they differ, and returns the resulting object."""
        if ownership is not Ownership.OURS:
            predecessor_label = self._copy.successor_to
            taken = rewrite.taking_over(live, rewrite.is_author, predecessor_label, but=left_out)
            return self._writer.update(taken, body)
        if self._copy.exact:
            claimed = rewrite.taking_over(live, fieldsets.is_user_entry)
            if not drift.is_in_sync(body, live, fieldsets.ours(claimed)):
                return self._write_if_different(live, partial(self._writer.update, claimed, body))
        has_update_entry = rewrite.has_update_entry(live)
        if not has_update_entry and drift.is_in_sync(body, live, fieldsets.ours(live)):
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
            return self._writer.update(rewrite.taking_over(trimmed, fieldsets.is_ours), body)
        # The desired content has changed, so a dry run to look for a difference would be wasted.
        if self._record.digest and not (same_source or self._copy.involves_status):
            return self._writer.write(live, body, self._options.dry_run)
        return self._write_if_different(live, partial(self._writer.write, live, body))

    def _write_if_different(self, live: Object, write: Callable[[bool], Object]) -> Object:
        """Writes only if a dry run shows that the object would change.

        An apparent difference may come from a default or a webhook, which only the server knows.
        """
        result = write(True)
        if self._options.dry_run:
            return result
        return live if drift.content(result) == drift.content(live) else write(False)
