"""The report of `kubeferry diff`: previews as unified diffs, and what they could not cover."""

import difflib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import click
import yaml

from kubeferry.apis.records import State
from kubeferry.cli.narrowing import Narrowing
from kubeferry.cli.reports.shares import describe_share
from kubeferry.cli.terminal import one_line, printable
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.keys import Key, Object
from kubeferry.core.words import some
from kubeferry.engine.apply.drift import content
from kubeferry.engine.changes import Action, Change
from kubeferry.engine.preview.preview import Preview, Previewer
from kubeferry.engine.prune.errors import Delayed, SourceGone
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.fleet.releases import describe_copy, waits_for, why_no_revision, without_rollouts
from kubeferry.telemetry.redaction import mask, masked_pair

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def empty_report() -> Object:
    return {"changed": False, "changes": [], "holds": [], "notes": [], "failures": []}


def compare(
    snapshot: Snapshot, given: Iterable[Key], only: Narrowing, report: Object, as_text: bool
) -> None:
    """Fills in the report. As text, each change is printed when it is found, and is not kept.

    Errors are printed after the diffs. The last one is raised instead, which sets the exit code.
    """
    only.check_clusters(snapshot.clusters)
    if only.policy and only.policy not in snapshot.policies:
        raise BadInput(f"there is no {only.policy}; see `kubeferry status`")
    notes = list(_pending_revisions(snapshot, only))
    snapshot = without_rollouts(snapshot)
    previewer = Previewer(snapshot, policy=only.policy, clusters=only.clusters)
    faults = [
        f"{ref}: {problem.message}"
        for ref, syncer in sorted(snapshot.syncers.items())
        if only.has_policy(syncer.policy, syncer.declared.footprint.clusters)
        for problem in syncer.checks.problems
    ]
    keys = {key.id: key for key in previewer.all_keys()}
    sources = {key.id: key for key in given if not snapshot.registry.kind_of(key)}
    with ThreadPoolExecutor(8) as pool:
        for preview in pool.map(previewer.preview, sorted((keys | sources).values())):
            changes, holds = list(_changes(preview)), list(_holds(preview))
            report["changed"] |= bool(changes) or any(each["isNew"] for each in holds)
            if as_text:
                _print(changes, holds)
            else:
                report["changes"] += changes
                report["holds"] += holds
            faults += _faults(preview, previewer)
            notes += [*_notes(preview, only), *_shares(preview)]
    faults += map(str, previewer.unreachable.values())
    report["notes"] = list(dict.fromkeys(map(mask, notes)))
    report["failures"] = faults = list(dict.fromkeys(map(mask, faults)))
    for line in (*report["notes"], *faults[:-1]):
        click.echo(f"kubeferry: {one_line(line)}", err=True)
    if faults:
        raise KubeferryError(faults[-1])


def _pending_revisions(snapshot: Snapshot, only: Narrowing) -> Iterator[str]:
    """A diff shows all that is still to come, so these say when it comes."""
    for ref, syncer in sorted(snapshot.syncers.items()):
        if "rollout" in syncer.policy.obj["spec"] and only.has_policy(syncer.policy):
            waiting = defaultdict(list)
            for name in filter(only.has_cluster, syncer.declared.footprint.clusters):
                waiting[waits_for(syncer, name)].append(name)
            yield from (f"{ref} on {some(names)}: {why}" for why, names in waiting.items() if why)
            if why_no_revision(snapshot, syncer):
                yield f"{ref}: its changes make a new revision, which goes stage by stage"


def _shares(preview: Preview) -> Iterator[str]:
    """Gives the reason for the share of each split copy that would change."""
    plan = preview.plan
    for target, _ in preview.changes():
        if planned := plan.copies.get(target.id):
            syncer = plan.snapshot.syncers[planned.policy.ref]
            if share := describe_copy(syncer, plan.key, target.cluster, plan.read).get("share"):
                yield f"{target.cluster}: {target.path} has {describe_share(share, share['total'])}"


def _changes(preview: Preview) -> Iterator[Object]:
    policies = {result.target: result.policy for result in preview.results}
    for target, change in preview.changes():
        before, after = _sides(change)
        details = {"action": str(change.action), "before": before or None, "after": after or None}
        yield _identity(target, policies[target]) | details


def _sides(change: Change) -> tuple[Object, Object]:
    return masked_pair(*(content(obj) if obj else {} for obj in (change.before, change.after)))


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


def _print(changes: list[Object], holds: list[Object]) -> None:
    for change in changes:
        _print_title(change, f"would be {change['action']}")
        before, after = (
            yaml.safe_dump(side, allow_unicode=True).splitlines() if side else []
            for side in (change["before"], change["after"])
        )
        for line in list(difflib.unified_diff(before, after, lineterm=""))[2:]:
            click.secho(printable(line), fg=_COLOURS.get(line[0]))
    for hold in holds:
        _print_title(hold, "would be held" if hold["isNew"] else "is held")
        click.echo(f" {one_line(hold['message'])}")


def _print_title(entry: Object, verb: str) -> None:
    path = "/".join(filter(None, (entry["namespace"], entry["name"])))
    click.secho(one_line(f"{entry['cluster']}: {entry['type']} {path} {verb}"), bold=True)


def _faults(preview: Preview, previewer: Previewer) -> Iterator[str]:
    yield from (f"{ref}: {each.message}" for ref, each in preview.plan.failures.items())
    for result in preview.results:
        target, outcome = result.target, next(iter(result.outcomes.values()), None)
        if outcome is None or target.cluster in previewer.unreachable:
            continue
        if outcome.state is State.FAILED:
            yield f"{target.cluster}: {target.gvr.type} {target.path}: {outcome.message}"
        elif outcome.reason == "ClusterNotReady":
            yield outcome.message


def _notes(preview: Preview, only: Narrowing) -> Iterator[str]:
    """Yields the reasons why a source shows no change although it may not be in step."""
    plan = preview.plan
    for policy, skip in plan.skips:
        is_news = skip.announce or not skip.allows_deletion
        if is_news and not plan.copies and only.has_policy(policy):
            yield f"{plan.key.gvr.type} {plan.key.path} is not sent: {skip.message}"
    for result in preview.results:
        outcome, syncer = (
            result.outcomes.get(result.policy),
            plan.snapshot.syncers.get(result.policy),
        )
        if outcome and outcome.reason == SourceGone.reason:
            yield f"{result.policy} holds copies that have no source; see `kubeferry status`"
        elif outcome and outcome.reason == Delayed.reason:
            yield f"{result.target.cluster}: {result.target.path}: {outcome.message}"
        is_withdrawn = result.change.action in (Action.DELETE, Action.ORPHAN)
        if is_withdrawn and syncer and (delay := syncer.checks.pruning.delay_seconds):
            yield f"{result.policy} withdraws a copy only after it has been unwanted for {delay} s"
    for syncer in plan.syncers:
        if syncer.policy.suspended and only.has_policy(syncer.policy):
            yield f"{syncer.policy.ref} is suspended, so its copies are not compared"
