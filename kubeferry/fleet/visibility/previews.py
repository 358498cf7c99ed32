"""Cuts a preview down to some policies. The others still count, as they may win a copy."""

import copy
from collections.abc import Iterator
from dataclasses import replace

from kubeferry.core.keys import Key, Object
from kubeferry.engine.changes import Action, Change
from kubeferry.engine.plan.plan import Plan, PlannedCopy
from kubeferry.engine.preview.preview import Preview
from kubeferry.engine.results import Result
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.fleet.visibility.ownership import Visibility
from kubeferry.fleet.visibility.secrets import SecretValues, masked_whole
from kubeferry.fleet.visibility.withholding import free_text_of
from kubeferry.sdk.desired import FullCopy


class Redactor:
    """Masks a diff. `visibility` is of the previewed snapshot, and `live` is the hub as it is."""

    def __init__(self, visibility: Visibility, live: Snapshot) -> None:
        self.visibility = visibility
        self._snapshots = visibility.snapshot, live
        self._secrets = [SecretValues(each, visibility.may_read) for each in self._snapshots]

    def withheld_sides(
        self, policy: str, source: Key, cluster: str, before: Object, after: Object
    ) -> tuple[Object, Object]:
        free_text = free_text_of(self._snapshots, policy, source, cluster, self.visibility.may_read)
        return free_text.withheld_pair(before, after) if free_text else (before, after)

    def masked_sides(
        self, policy: str, target: Key, live: Object | None, before: Object, after: Object
    ) -> tuple[Object, Object]:
        """`live` is the copy as it was read, before anything in it was masked."""
        values = set[str]()
        for known in self._secrets:
            values |= known.of_policy(policy, target.cluster)
            if live and (owned := self.visibility.owned(target, live)):
                values |= known.rendered_into(owned)
        return before and masked_whole(before, values), after and masked_whole(after, values)


def visible_part(preview: Preview, visibility: Visibility) -> Preview:
    whole, refs = preview.plan, visibility.policies
    plan = copy.copy(whole)
    plan.syncers = [each for each in whole.syncers if each.policy.ref in refs]
    plan.skips = [(policy, skip) for policy, skip in whole.skips if policy.ref in refs]
    plan.failures = {ref: each for ref, each in whole.failures.items() if ref in refs}
    plan.copies = {
        target: it for target, each in whole.copies.items() for it in _planned(each, visibility)
    }
    return Preview(plan, [it for each in preview.results for it in _result(plan, each, visibility)])


def _planned(planned: PlannedCopy, visibility: Visibility) -> Iterator[PlannedCopy]:
    refs = visibility.policies
    if policies := [each for each in (planned.policy, *planned.losers) if each.ref in refs]:
        yield replace(planned, policy=policies[0], losers=policies[1:])


def _result(plan: Plan, result: Result, visibility: Visibility) -> Iterator[Result]:
    target, change = result.target, result.change
    outcomes = {ref: it for ref, it in result.outcomes.items() if ref in visibility.policies}
    if result.policy not in visibility.policies:
        if outcomes:
            yield Result(target, next(iter(outcomes)), None, outcomes)
        return

    def is_hidden(live: Object | None) -> bool:
        return live is not None and not visibility.owned(target, live)

    if is_hidden(change.before):
        # A dry run's result has the fields of the object that would be taken over.
        after = None if change.action is Action.NONE else _planned_body(plan, target)
        change = Change(change.action, None, after)
    live = None if is_hidden(result.copy) else result.copy
    yield replace(result, outcomes=outcomes, change=change, copy=live)


def _planned_body(plan: Plan, target: Key) -> Object | None:
    planned = plan.copies.get(target.id)
    return planned.desired.body if planned and isinstance(planned.desired, FullCopy) else None
