from collections.abc import Iterator
from dataclasses import asdict

import click

from kubeferry.api.errors import KubeferryError
from kubeferry.api.keys import Object
from kubeferry.api.kinds import Verdict
from kubeferry.api.policy import Policy
from kubeferry.api.remotecluster import Cluster
from kubeferry.api.settings import Settings
from kubeferry.cli.options import HUB_SETTINGS, current_settings, setting_options
from kubeferry.cli.output import output_option, print_document, print_table, timeout_option, wait
from kubeferry.clusters.hub import connect_hub
from kubeferry.engine.kinds import kind_scopes, read_kinds
from kubeferry.kube.client import Client
from kubeferry.queue.store import Store
from kubeferry.queue.workqueue import WorkQueue

_COUNTS = ("synced", "pending", "failed")


@click.command("status")
@click.option("--wait", "waiting", is_flag=True, help="First wait until all is Ready or suspended.")
@timeout_option
@output_option
@setting_options((*HUB_SETTINGS, "redis_url"))
def command(waiting: bool, timeout: float, output: str | None) -> None:
    """Show clusters, policies, the queue and failures. It works without Redis."""
    settings = current_settings()
    hub = connect_hub(settings)
    if waiting:
        wait(lambda: not_ready(hub), timeout)
    report = _read(hub) | {"queue": _queue(settings)}
    if output:
        print_document(report, output)
    else:
        _print(report)


def not_ready(hub: Client) -> str:
    report = _read(hub)
    entries = (*report["clusters"], *report["policies"])
    behind = [each for each in entries if not (each["ready"] or each["suspended"])]
    if not behind:
        return ""
    more = f" (and {len(behind) - 1} more)" if behind[1:] else ""
    return f"{behind[0]['name']} is not Ready{more}: {behind[0]['message']}"


def _read(hub: Client) -> Object:
    clusters, policies = read_kinds(hub, kind_scopes(hub))
    return {
        "clusters": [_cluster(cluster) for _, cluster in sorted(clusters.items())],
        "policies": [_policy(policy) for _, policy in sorted(policies.items())],
    }


def _cluster(cluster: Cluster) -> Object:
    return {
        "name": cluster.name,
        "role": cluster.spec.role,
        "clusterID": cluster.id,
        **({"peering": cluster.peering.phase} if cluster.is_peer else {}),
        "version": cluster.obj.get("status", {}).get("version", ""),
        "suspended": cluster.spec.suspend,
        **asdict(Verdict.of(cluster.obj)),
    }


def _policy(policy: Policy) -> Object:
    lists = {name: policy.status.get(name, []) for name in ("clusters", "failures", "warnings")}
    return {
        "name": policy.ref,
        "suspended": policy.suspended,
        **asdict(Verdict.of(policy.obj)),
        **lists,
    }


def _queue(settings: Settings) -> Object:
    try:
        return asdict(WorkQueue(Store.open(settings)).depth())
    except KubeferryError as error:
        return {"error": str(error)}


def _print(report: Object) -> None:
    clusters, policies, queue = report["clusters"], report["policies"], report["queue"]
    if clusters:
        rows = ([each["name"], _role(each), each["version"], *_state(each)] for each in clusters)
        print_table(["CLUSTER", "ROLE", "VERSION", "READY", "MESSAGE"], rows)
    else:
        click.echo("No cluster is joined; see `kubeferry join --help`.")
    click.echo()
    if policies:
        rows = ([each["name"], *_totals(each), *_state(each)] for each in policies)
        print_table(["POLICY", *map(str.upper, _COUNTS), "READY", "MESSAGE"], rows)
    else:
        click.echo("There are no policies.")
    if remarks := [row for policy in policies for row in _remarks(policy)]:
        click.echo()
        print_table(["POLICY", "CLUSTER", "SOURCE", "REASON", "MESSAGE"], remarks)
    depth = "{live} live and {bulk} bulk keys waiting, {running} running"
    click.echo(f"\nQueue: {queue.get('error') or depth.format(**queue)}")


def _role(cluster: Object) -> str:
    return (
        f"{cluster['role']} ({cluster['peering']})"
        if "peering" in cluster
        else str(cluster["role"])
    )


def _state(entry: Object) -> list[str]:
    suspended = " (suspended)" if entry["suspended"] and entry["reason"] != "Suspended" else ""
    return [str(entry["ready"]), f"{entry['reason']}: {entry['message']}{suspended}"]


def _totals(policy: Object) -> list[int]:
    return [sum(cluster[name] for cluster in policy["clusters"]) for name in _COUNTS]


def _remarks(policy: Object) -> Iterator[list[str]]:
    for each in policy["failures"]:
        source = "/".join(filter(None, (each["kind"], each.get("namespace"), each["name"])))
        yield [policy["name"], each["cluster"], source, each["reason"], each["message"]]
    for warning in policy["warnings"]:
        yield [policy["name"], "", "", "Warning", warning]
