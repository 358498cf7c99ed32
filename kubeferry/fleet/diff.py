"""Finds what would change on each member, and what the dry run could not cover."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from kubeferry.apis.records import CLUSTER_NOT_READY, State
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import Key, Object
from kubeferry.core.words import some
from kubeferry.engine.apply.drift import content
from kubeferry.engine.changes import Action
from kubeferry.engine.preview.assumptions import assuming
from kubeferry.engine.preview.preview import Preview, Previewer
from kubeferry.engine.prune.errors import Delayed, SourceGone
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.fleet.hooks import hooks_to_run
from kubeferry.fleet.narrowing import Narrowing
from kubeferry.fleet.previews import RenderedPreview
from kubeferry.fleet.releases import (
    cluster_waits,
    describe_copy,
    has_unreleased_edits,
    waits_for,
    without_rollouts,
)
from kubeferry.fleet.shares import describe_share
from kubeferry.fleet.visibility.ownership import Visibility
from kubeferry.fleet.visibility.previews import Redactor, visible_part
from kubeferry.fleet.visibility.withholding import MayRead, may_read_none
from kubeferry.releases.status import has_rollout
from kubeferry.telemetry.redaction import mask, masked_pair


def empty_report() -> Object:
    return {"changed": False, "changes": [], "holds": [], "hooks": [], "notes": [], "failures": []}


def compare(
    snapshot: Snapshot,
    assumed: Mapping[Key, Object],
    only: Narrowing,
    report: Object,
    on_found: Callable[[list[Object], list[Object]], None] | None = None,
    git_ref: str = "",
    may_read: MayRead = may_read_none,
) -> None:
    """Fills in the report, as if `assumed` were applied and no cluster were suspended.

    With `on_found`, each source's changes and holds are passed to it instead of being kept.
    `git_ref` replaces the version of the Git entries of `only.policy`.
    With `only.permitted`, the report has nothing that belongs to another policy, and no
    content that may come from a Secret that the user may not read.
    """
    applied = assuming(snapshot, assumed)
    if only.permitted is not None and only.clusters:
        Visibility(applied, only.permitted).check_clusters(only.clusters)
    only.check_clusters(applied.clusters)
    if only.policy and only.policy not in applied.policies:
        raise BadInput(f"there is no {only.policy}; see `kubeferry status`")
    live, rendered = snapshot, RenderedPreview(snapshot, assumed, only, git_ref)
    snapshot = rendered.snapshot
    if rendered.origins:
        report["origins"] = rendered.origins
    notes = [*rendered.notes, *_pending_revisions(snapshot, only)]
    syncers, snapshot = snapshot.syncers, without_rollouts(snapshot)
    policies = [only.policy] if only.policy else only.permitted
    previewer = Previewer(snapshot, policies=policies, clusters=only.clusters)
    redactor = None
    if only.permitted is not None:
        redactor = Redactor(Visibility(rendered.snapshot, only.permitted, may_read), live)
    faults = rendered.failures + [
        f"{ref}: {problem.message}"
        for ref, syncer in sorted(snapshot.syncers.items())
        if only.has_policy(syncer.policy, syncer.declared.footprint.clusters)
        for problem in syncer.checks.problems
    ]
    keys = {key.id: key for key in previewer.all_keys()}
    sources = {key.id: key for key in assumed if not snapshot.registry.kind_of(key)}
    changed_on = defaultdict(set)
    with ThreadPoolExecutor(8) as pool:
        for whole in pool.map(previewer.preview, sorted((keys | sources).values())):
            preview = visible_part(whole, redactor.visibility) if redactor else whole
            changes, holds = list(_changes(preview, rendered, redactor)), list(_holds(preview))
            report["changed"] |= bool(changes) or any(each["isNew"] for each in holds)
            for change in changes:
                changed_on[change["policy"]].add(change["cluster"])
            if on_found:
                on_found(changes, holds)
            else:
                report["changes"] += changes
                report["holds"] += holds
            faults += _faults(preview, previewer)
            notes += [*_notes(preview, only), *_shares(preview)]
    clusters = set(filter(only.has_cluster, snapshot.clusters)) - previewer.unreachable.keys()
    for ref, policy in sorted(snapshot.policies.items()):
        if only.has_name(ref):
            report["hooks"] += hooks_to_run(snapshot, policy, clusters, changed_on[ref])
    for ref in sorted(changed_on.keys() & syncers.keys()):
        notes += (f"{ref}: {each}" for each in cluster_waits(syncers[ref], changed_on[ref]))
    report["changed"] |= bool(report["hooks"])
    faults += map(str, previewer.unreachable.values())
    report["notes"] = list(dict.fromkeys(map(mask, notes)))
    report["failures"] = list(dict.fromkeys(map(mask, faults)))


def _pending_revisions(snapshot: Snapshot, only: Narrowing) -> Iterator[str]:
    """Yields notes on when each rollout will make the changes that the diff shows."""
    for ref, syncer in sorted(snapshot.syncers.items()):
        if has_rollout(syncer.policy) and only.has_policy(syncer.policy):
            waiting = defaultdict(list)
            for name in filter(only.has_cluster, syncer.declared.footprint.clusters):
                waiting[waits_for(syncer, name)].append(name)
            yield from (f"{ref} on {some(names)}: {why}" for why, names in waiting.items() if why)
            if has_unreleased_edits(snapshot, syncer):
                yield f"{ref}: its changes make a new revision, which goes stage by stage"


def _shares(preview: Preview) -> Iterator[str]:
    """Gives the reason for the share of each split copy that would change."""
    plan = preview.plan
    for target, _ in preview.changes():
        if planned := plan.copies.get(target.id):
            syncer = plan.snapshot.syncers[planned.policy.ref]
            if share := describe_copy(syncer, plan.key, target.cluster, plan.read).get("share"):
                yield f"{target.cluster}: {target.path} has {describe_share(share, share['total'])}"


def _changes(
    preview: Preview, rendered: RenderedPreview, redactor: Redactor | None
) -> Iterator[Object]:
    policies = {result.target: result.policy for result in preview.results}
    for target, change in preview.changes():
        sides = (content(obj) if obj else {} for obj in (change.before, change.after))
        policy = policies[target]
        pair = masked_pair(*sides)
        if redactor:
            pair = redactor.withheld_sides(policy, preview.plan.key, target.cluster, *pair)
        before, after = (rendered.masked(policy, target.cluster, it) for it in pair)
        if redactor:
            before, after = redactor.masked_sides(policy, target, change.before, before, after)
        details = {"action": str(change.action), "before": before or None, "after": after or None}
        # The name may be generated too.
        name = after["metadata"]["name"] if after and not before else target.name
        yield _identity(replace(target, name=name), policy) | details


def _holds(preview: Preview) -> Iterator[Object]:
    for result, outcome in preview.holds():
        is_new = result.target.cluster not in preview.plan.snapshot.policies[result.policy].held_on
        details = {"isNew": is_new, "reason": outcome.reason, "message": outcome.message}
        yield _identity(result.target, result.policy) | details


def _identity(target: Key, policy: str) -> Object:
    return {
        "cluster": target.cluster,
        "type": target.gvr.type,
        "namespace": target.namespace,
        "name": target.name,
        "policy": policy,
    }


def _faults(preview: Preview, previewer: Previewer) -> Iterator[str]:
    yield from (f"{ref}: {each.message}" for ref, each in preview.plan.failures.items())
    for result in preview.results:
        target, outcome = result.target, next(iter(result.outcomes.values()), None)
        if outcome is None or target.cluster in previewer.unreachable:
            continue
        if outcome.state is State.FAILED:
            yield f"{target.cluster}: {target.gvr.type} {target.path}: {outcome.message}"
        elif outcome.reason == CLUSTER_NOT_READY:
            yield outcome.message


def _notes(preview: Preview, only: Narrowing) -> Iterator[str]:
    """Yields the reasons why a source shows no change although it may be out of sync."""
    plan = preview.plan
    for policy, skip in plan.skips:
        is_news = skip.announce or not skip.allows_deletion
        if is_news and not plan.copies and only.has_policy(policy):
            yield f"{plan.key.gvr.type} {plan.key.path} is not sent: {skip.message}"
    for result in preview.results:
        outcome = result.outcomes.get(result.policy)
        syncer = plan.snapshot.syncers.get(result.policy)
        if outcome and outcome.reason == SourceGone.reason:
            yield f"{result.policy} holds copies that have no source; see `kubeferry status`"
        elif outcome and outcome.reason == Delayed.reason:
            yield f"{result.target.cluster}: {result.target.path}: {outcome.message}"
        is_pruned = result.change.action in (Action.DELETE, Action.ORPHAN)
        if is_pruned and syncer and (delay := syncer.checks.pruning.delay_seconds):
            yield f"{result.policy} prunes a copy only after it has been unwanted for {delay} s"
    for syncer in plan.syncers:
        if syncer.policy.suspended and only.has_policy(syncer.policy):
            yield f"{syncer.policy.ref} is suspended, so its copies are not compared"
