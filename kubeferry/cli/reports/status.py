"""Prints the report of `kubeferry status` as tables."""

from collections import defaultdict
from collections.abc import Iterator

import click

from kubeferry.apis.health import Health, unchecked_advice
from kubeferry.cli.output import print_table
from kubeferry.cli.terminal import one_line
from kubeferry.core.keys import Object
from kubeferry.core.words import some
from kubeferry.fleet import origins
from kubeferry.fleet.narrowing import Narrowing
from kubeferry.fleet.shares import describe_share
from kubeferry.fleet.stages import cluster_report
from kubeferry.releases.reporting import RENDER_FAILURES, describe_unavailable, unavailable
from kubeferry.releases.status import rollout_phase

_COUNTS = ("synced", "pending", "failed")


def show(report: Object, narrowing: Narrowing) -> None:
    clusters, policies, queue = report["clusters"], report["policies"], report["queue"]
    if clusters:
        rows = ([each["name"], _role(each), each["version"], *_state(each)] for each in clusters)
        print_table(["CLUSTER", "ROLE", "VERSION", "READY", "MESSAGE"], rows)
        click.echo()
    elif not narrowing:
        click.echo("No cluster is joined; see `kubeferry join --help`.\n")
    if policies:
        _print_policies(policies)
    else:
        click.echo(no_policies(narrowing))
    if fetched := [row for policy in policies for row in _origins(policy)]:
        click.echo()
        print_table(["POLICY", "ORIGIN", "AUTHOR", "SUBJECT"], fetched)
    if releases := [row for policy in policies for row in _releases(policy)]:
        click.echo()
        _print_used_columns(releases)
    if mapped := [(p["name"], each) for p in policies for each in p.get("namespaces", ())]:
        click.echo()
        rows = ([name, each["name"], each["remote"]] for name, each in mapped)
        print_table(["POLICY", "NAMESPACE", "REMOTE"], rows)
    shares = [
        [
            policy["name"],
            split["source"].partition(":")[2],
            each["name"],
            describe_share(each, split["total"]),
        ]
        for policy in policies
        for split in policy.get("shares", ())
        for each in split.get("clusters", ())
        if narrowing.has_cluster(each["name"])
    ]
    if shares:
        click.echo()
        print_table(["POLICY", "SOURCE", "CLUSTER", "SHARE"], shares)
    remarks = [row for policy in policies for row in remarks_on(policy)]
    for each in report["strays"]:
        message = f"copies left: {each['copies']}; `kubeferry resync --prune` removes them"
        exists = any(policy["name"] == each["policy"] for policy in policies)
        reason = "NotSelected" if exists else "PolicyGone"
        remarks.append([each["policy"], each["cluster"], "", reason, message])
    if remarks:
        click.echo()
        print_table(["POLICY", "CLUSTER", "SOURCE", "REASON", "MESSAGE"], remarks)
    depth = "{live} live and {bulk} bulk keys waiting, {running} running"
    click.echo(f"\nQueue: {one_line(queue.get('error') or depth.format(**queue))}")


def no_policies(narrowing: Narrowing) -> str:
    if narrowing.policy:
        return f"{narrowing.policy} does not exist."
    where = f" in namespace {narrowing.namespace}" if narrowing.namespace else ""
    where += f" for {', '.join(narrowing.clusters)}" if narrowing.clusters else ""
    return f"There are no policies{where}."


def _print_policies(policies: list[Object]) -> None:
    rows = [
        {
            "POLICY": policy["name"],
            **{name.upper(): _total(policy, name) for name in _COUNTS},
            "READY": policy["ready"],
            "HEALTH": _health(policy),
            "ROLLOUT": rollout_phase(policy),
            "MESSAGE": policy_message(policy),
        }
        for policy in policies
    ]
    _print_used_columns(rows)


def _print_used_columns(rows: list[Object]) -> None:
    headings = [name for name in rows[0] if any(row[name] != "" for row in rows)]
    print_table(headings, ([row[name] for name in headings] for row in rows))


def _origins(policy: Object) -> Iterator[list[str]]:
    for each in origins.origins(policy):
        if origin := origins.shortened(each.get("origin", "")):
            yield [policy["name"], origin, each.get("author", ""), each.get("subject", "")]


def _releases(policy: Object) -> Iterator[Object]:
    """Yields what each cluster runs. Clusters that are alike share a row."""
    alike = defaultdict(list)
    for each in map(cluster_report, policy["clusters"]):
        health = each["health"] if "health" in policy else "-"
        runs = each.get("version", ""), str(each["revision"] or "-"), each.get("step", "-")
        alike[runs, health].append(each["name"])
    if any(runs != ("", "-", "-") for runs, _ in alike):
        for ((version, revision, step), health), names in alike.items():
            row = {"POLICY": policy["name"], "CLUSTERS": some(names, 6), "VERSION": version}
            yield row | {"REVISION": revision, "STEP": step, "HEALTH": health}


def _health(policy: Object) -> str:
    """Returns the policy's health, and how many of its copies are Healthy."""
    if "health" not in policy:
        return ""
    copies = sum(_total(policy, each.lower()) for each in Health)
    return f"{policy['health']} {_total(policy, 'healthy')}/{copies}"


def policy_message(policy: Object) -> str:
    """Says why the policy is not Ready, or else why its copies do not work."""
    has_copies = policy["reason"] != "NothingSelected"
    if policy["ready"] and has_copies and policy.get("health", Health.HEALTHY) != Health.HEALTHY:
        return f"{policy['health']}: {policy['healthMessage']}"
    return _state(policy)[1]


def _role(cluster: Object) -> str:
    detail = cluster.get("peering") or cluster["scheduling"].removeprefix("Open")
    if cluster.get("connection") == "Agent":
        agent = f"agent {cluster.get('agent', {}).get('version', '')}".strip()
        detail = ", ".join(filter(None, (agent, detail)))
    return f"{cluster['role']} ({detail})" if detail else str(cluster["role"])


def _state(entry: Object) -> list[str]:
    suspended = " (suspended)" if entry["suspended"] and entry["reason"] != "Suspended" else ""
    windows = f"; its windows are {entry['windows']}" if "windows" in entry else ""
    return [str(entry["ready"]), f"{entry['reason']}: {entry['message']}{suspended}{windows}"]


def _total(policy: Object, count: str) -> int:
    return sum(cluster.get(count, 0) for cluster in policy["clusters"])


def remarks_on(policy: Object) -> Iterator[list[str]]:
    """Yields the policy, cluster, source, reason and message of each problem."""
    failed = set()
    for each in (*policy["failures"], *policy["unhealthy"]):
        source = "/".join(filter(None, (each["kind"], each.get("namespace"), each["name"])))
        # A copy that has failed is also unhealthy, for the same cause.
        if "reason" in each:
            failed.add((each["cluster"], source))
        elif (each["cluster"], source) in failed:
            continue
        reason = each.get("reason") or each["health"]
        yield [policy["name"], each["cluster"], source, reason, each["message"]]
    # The policy's own message has this advice if its health is Unchecked.
    if (types := policy.get("uncheckedTypes")) and unchecked_advice(types) not in policy_message(
        policy
    ):
        yield [policy["name"], "", "", Health.UNCHECKED, unchecked_advice(types)]
    if (names := unavailable(policy)) and describe_unavailable(names) not in policy["message"]:
        yield [policy["name"], "", "", "Unavailable", describe_unavailable(names)]
    # A more important reason, such as PruneHeld, may have taken the policy's own message.
    if (failure := origins.failure(policy)) and policy["reason"] not in RENDER_FAILURES:
        yield [policy["name"], "", "", "Warning", failure]
    for each in policy.get("unplaced", ()):
        advice = f"see `kubeferry trace {each['source']}`"
        yield [policy["name"], "", each["source"], each["reason"], advice]
    for warning in policy["warnings"]:
        yield [policy["name"], "", "", "Warning", warning]
