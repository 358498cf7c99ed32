"""Turns a preview into the report of `trace`: which policies select a source, and its copies."""

from collections.abc import Iterator
from itertools import product

from kubeferry.apis import marks
from kubeferry.apis.records import State
from kubeferry.app import open_hubs_store
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.keys import NAMESPACES, Key, Object
from kubeferry.engine.changes import Action
from kubeferry.engine.plan.plan import Plan
from kubeferry.engine.preview.preview import Previewer
from kubeferry.engine.results import Result
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.fleet.names import ObjectName
from kubeferry.fleet.releases import describe_copy, overrides_of
from kubeferry.fleet.visibility.ownership import Visibility
from kubeferry.fleet.visibility.previews import visible_part
from kubeferry.fleet.visibility.secrets import SecretValues
from kubeferry.sdk.desired import IgnoredCopy
from kubeferry.state.key_state import WHOLE_KEY
from kubeferry.state.queue.inspection import retries


def source_key(snapshot: Snapshot, named: ObjectName, cluster: str) -> Key:
    client = snapshot.clients.of(cluster)
    stored = (it for each in snapshot.syncers.values() for it in each.declared.types)
    key = named.key(cluster, named.type_on(client, stored), client.kubeconfig.namespace)
    if kind := snapshot.registry.kind_of(key):
        raise BadInput(f"a {kind.name} is not a source; see `kubeferry status`, or name a source")
    return key


def read(
    snapshot: Snapshot, key: Key, with_unrelated: bool, visibility: Visibility | None = None
) -> Object:
    """Returns the report of `explain`, with the retry times from Redis."""
    report = explain(snapshot, key, with_unrelated, visibility)
    out_of_sync = [each for each in report["clusters"] if each["state"] in ("Pending", "Failed")]
    if out_of_sync:
        try:
            due = retries(open_hubs_store(snapshot.settings, snapshot.hub.cluster_id), key)
        except KubeferryError as error:
            # The error names Redis's address, which is not a team's concern.
            return report | {"queueError": "the queue cannot be read" if visibility else str(error)}
        for cluster in out_of_sync:
            if retry := due.get(cluster["name"]) or due.get(WHOLE_KEY):
                cluster["retry"] = {"failures": retry.failures, "dueInSeconds": retry.due_in}
                cluster["retry"] |= {"awaitsProbe": True} if retry.awaits_probe else {}
    return report


def explain(
    snapshot: Snapshot, key: Key, with_unrelated: bool = False, visibility: Visibility | None = None
) -> Object:
    """With `visibility`, the report has only those policies, their clusters and their copies."""
    policies = visibility.policies if visibility else None
    preview = Previewer(snapshot, explains=True, policies=policies).preview(key)
    preview = visible_part(preview, visibility) if visibility else preview
    plan = preview.plan
    entries = [it for result in preview.results for it in _copy_entry(plan, result, visibility)]
    clusters = snapshot.clusters.keys() & (visibility.clusters if visibility else snapshot.clusters)
    reported = {entry["name"] for entry in entries}
    unrelated = set() if with_unrelated else _unrelated(plan, entries)
    unread = _unread(preview.results)
    entries += [
        _no_copy_entry(plan, name, unrelated, unread.get(name))
        for name in clusters - reported - {key.cluster}
    ]
    for entry, syncer in product(entries, plan.syncers):
        if syncer.policy.ref in entry["policy"].split(", "):
            entry |= describe_copy(syncer, key, entry["name"], plan.read)
    is_stored = any(
        key.id in each.declared.stored and not each.declared.has_source_object(key)
        for each in plan.syncers
    )
    source = None if is_stored else snapshot.clients.read(key)
    origins = _origins(snapshot, key, source)
    if visibility:
        origins = (it for it in origins if is_covered(visibility, it))
    return {
        "key": key.id,
        "exists": is_stored or source is not None,
        "seeAlso": sorted({each.id for each in origins}),
        "policies": [each for each in _policies(plan) if each["name"] not in unrelated],
        "unrelatedPolicies": len(unrelated),
        "clusters": sorted(entries, key=lambda entry: (entry["name"], entry["copy"])),
    }


def is_covered(visibility: Visibility, key: Key) -> bool:
    """Whether one of the policies could select this source."""
    return any(
        it.policy.ref in visibility.policies for it in visibility.snapshot.index.covering(key)
    )


def _origins(snapshot: Snapshot, key: Key, obj: Object | None) -> Iterator[Key]:
    """Yields other sources that the user may have meant.

    These are the source of `obj` if it is a copy, and any source of another type that renders to
    it.
    """
    if obj and marks.is_copy(obj, snapshot.hub.id) and (source := marks.source_key(obj, "v1")):
        yield source
    for syncer in snapshot.syncers.values():
        for scope in syncer.declared.sources:
            if scope.cluster == key.cluster and scope.gvr.type != key.gvr.type:
                # A source that renders to a Namespace is looked for inside that namespace.
                within = key.name if key.gvr.type == NAMESPACES.type else key.namespace
                other = Key(key.cluster, scope.gvr, within, key.name)
                places = (each.id for each in syncer.targets(other, key.cluster))
                if key.id in places and snapshot.clients.read(other):
                    yield other


def _unrelated(plan: Plan, copies: list[Object]) -> set[str]:
    """Returns the policies that explain nothing about this source.

    A policy whose selector passes over the source explains its absence only if no other policy
    selects it. A policy that still has a copy is always related.
    """
    skips = {policy.ref: skip for policy, skip in plan.skips if not skip.cluster}
    passed_over = {ref: skip for ref, skip in skips.items() if skip.reason == "NotSelected"}
    is_selected = any(syncer.policy.ref not in skips for syncer in plan.syncers)
    unrelated = {ref for ref, skip in passed_over.items() if is_selected or skip.is_unrelated}
    return unrelated - {entry["policy"] for entry in copies}


def _policies(plan: Plan) -> Iterator[Object]:
    passed_over = {policy.ref: skip for policy, skip in plan.skips if not skip.cluster}
    for syncer in plan.syncers:
        skip = passed_over.get(syncer.policy.ref)
        problems = (f"but {problem.message}" for problem in syncer.checks.problems)
        yield {
            "name": syncer.policy.ref,
            "selects": skip is None,
            "message": skip.message if skip else ", ".join(("selects it", *problems)),
        }


def _copy_entry(plan: Plan, result: Result, visibility: Visibility | None) -> Iterator[Object]:
    is_asked_for = result.target.id in plan.copies.keys() | plan.deletions.keys()
    # Skip a target that was only checked for a leftover copy, if none was seen there.
    if not (is_asked_for or result.copy or result.change.before):
        return
    planned = plan.copies.get(result.target.id)
    if planned and isinstance(planned.desired, IgnoredCopy):
        yield _ignored_entry(plan, planned.policy.ref, planned.desired, visibility)
        return
    change = result.change
    named = marks.annotations(change.before).get(marks.POLICY, "") if change.before else ""
    policy, *losers = [*result.outcomes] or [named]
    outcome = result.outcomes.get(policy)
    if outcome and outcome.state is not State.SYNCED:
        state, reason, message = outcome.state.title(), outcome.reason, outcome.message
    elif change.action is not Action.NONE:
        state, reason, message = "Pending", "OutOfStep", f"it is to be {change.action}"
    elif outcome:
        state, reason, message = "Synced", "Synced", "the copy is in sync"
    else:
        return
    status = _status_of(result.target, change.before, visibility)
    sharers = planned.sharers if planned else {}
    others = (f"it {'is shared with' if ref in sharers else 'wins over'} {ref}" for ref in losers)
    details = [message, _conditions(status), *others]
    health = outcome.health if outcome else None
    syncer = plan.snapshot.syncers[planned.policy.ref] if planned else None
    yield {
        "name": result.target.cluster,
        "copy": result.target.id,
        "state": state,
        "policy": policy,
        "reason": reason,
        "message": "; ".join(filter(None, details)),
        "health": health.health if health else None,
        "healthMessage": health.message if health else "",
        "status": status,
        "overrides": overrides_of(syncer, plan.key, result.target, plan.read) if syncer else [],
    }


def _status_of(target: Key, live: Object | None, visibility: Visibility | None) -> Object:
    status: Object = (live or {}).get("status") or {}
    if not (visibility and live and status):
        return status
    owned = visibility.owned(target, live)
    secrets = SecretValues(visibility.snapshot, visibility.may_read)
    return secrets.masked(owned).get("status", {}) if owned else {}


def _ignored_entry(
    plan: Plan, policy: str, ignored: IgnoredCopy, visibility: Visibility | None
) -> Object:
    """Describes a hook outside its step, or a Job after a rollback, by what is on the cluster."""
    target = ignored.target
    status: Object = {}
    try:
        live = plan.snapshot.clients.read(target)
        status = _status_of(target, live, visibility)
        found = _conditions(status) or ("it exists there" if live else "it does not exist there")
    except KubeferryError as error:
        found = plan.mask(f"it cannot be read: {error}")
    return {
        "name": target.cluster,
        "copy": target.id,
        "state": "Ignored",
        "policy": policy,
        "reason": ignored.reason,
        "message": f"{ignored.message}; {found}",
        "health": None,
        "healthMessage": "",
        "status": status,
        "overrides": [],
    }


def _unread(results: list[Result]) -> dict[str, str]:
    """Returns, by cluster, why a copy could not be looked for there."""
    return {
        result.target.cluster: outcome.message
        for result in results
        if not result.seen and (outcome := result.outcomes.get(result.policy))
    }


def _no_copy_entry(plan: Plan, cluster: str, unrelated: set[str], unread: str | None) -> Object:
    related = [(policy, skip) for policy, skip in plan.skips if policy.ref not in unrelated]
    skips = [(policy, skip) for policy, skip in related if skip.cluster == cluster]
    skips = skips or [(policy, skip) for policy, skip in related if not skip.cluster]
    # A policy with a single destination gives no reason for the other clusters.
    reason, message = (
        ("NotPlaced", "no policy sends it there")
        if len(plan.syncers) > len(unrelated)
        else ("NotSelected", "no policy selects the source")
    )
    message = "; ".join(dict.fromkeys(skip.message for _, skip in skips)) or message
    return {
        "name": cluster,
        "copy": "",
        "state": "NotWanted",
        "policy": ", ".join(policy.ref for policy, _ in skips),
        "reason": skips[0][1].reason if skips else reason,
        "message": f"{message}; an earlier copy may remain, as {unread}" if unread else message,
        "health": None,
        "healthMessage": "",
        "status": {},
        "overrides": [],
    }


def _conditions(status: object) -> str:
    match status:
        case {"conditions": [*conditions]} if conditions:
            named = (each for each in conditions if isinstance(each, dict))
            return ", ".join(f"{each.get('type')}={each.get('status')}" for each in named)
        case {"phase": str(phase)}:
            return f"phase {phase}"
    return ""
