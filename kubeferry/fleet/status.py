"""Reports on clusters, policies, ownerless copies and the queue."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict

from kubeferry.apis.kinds import ReadyCondition, ready_condition
from kubeferry.apis.model import schema_of
from kubeferry.apis.policy import Policy, PolicyStatus
from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.selectors import Scope
from kubeferry.apis.settings import Settings
from kubeferry.app import open_hubs_store, registry
from kubeferry.clusters.hub import cluster_id
from kubeferry.core import times
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.keys import HUB, Key, Object
from kubeferry.engine.snapshot.loading import kind_scopes, list_kind, read_kinds, read_policy
from kubeferry.fleet.narrowing import Narrowing
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Forbidden, NotServed
from kubeferry.modes.federated.types import TYPE_CONFIG, TypeConfigSpec
from kubeferry.releases import windows
from kubeferry.state.copies.searches import Searches
from kubeferry.state.queue.workqueue import WorkQueue

SHARED_STATUS_FIELDS = {field.data_key for field in schema_of(PolicyStatus).fields.values()}


def read(hub: Client, settings: Settings, narrowing: Narrowing) -> Object:
    try:
        clusters, policies = read_kinds(hub, kind_scopes(hub, registry()))
    except Forbidden:
        return own_summary(hub, narrowing) | {"strays": [], "queue": _queue(hub, settings)}
    narrowing.check_clusters(clusters)
    report = summary(clusters, policies, narrowing)
    for entry in report["policies"]:
        if (policy := policies[entry["name"]]).kind is TYPE_CONFIG:
            entry["unplaced"] = list(_unplaced(hub, policy))
    strays = [
        each
        for each in _ownerless(hub, settings, clusters)
        if narrowing.has_name(each["policy"]) and narrowing.has_cluster(each["cluster"])
    ]
    return report | {"strays": strays, "queue": _queue(hub, settings)}


def own_summary(hub: Client, narrowing: Narrowing) -> Object:
    """For a user with one of kubeferry's roles, who may not read kubeferry-system."""
    if not narrowing.names_policies:
        scopes = {kind: Scope(HUB, kind.gvr) for kind in registry().kinds if not kind.foreign}
        clusters, policies = read_kinds(hub, scopes)
        narrowing.check_clusters(clusters)
        return summary(clusters, policies, narrowing)
    return summary({}, {each.ref: each for each in _named_policies(hub, narrowing)}, narrowing)


def _named_policies(hub: Client, narrowing: Narrowing) -> Iterator[Policy]:
    """Needs only `get` on the named policy, or `list` on the namespace's policies."""
    kinds = registry().policy_kinds
    if narrowing.policy:
        kind_name, _, path = narrowing.policy.partition("/")
        namespace, _, name = path.rpartition("/")
        kind = next(each for each in kinds if each.name == kind_name)
        yield from filter(None, [read_policy(hub, kind, kind.key(name, namespace))])
        return
    for kind in kinds:
        if kind.namespaced and not kind.foreign:
            scope = Scope(HUB, kind.gvr, narrowing.namespace)
            yield from (Policy(kind, it) for it in list_kind(hub, kind, scope, metadata_only=False))


def summary(
    clusters: Mapping[str, Cluster], policies: Mapping[str, Policy], narrowing: Narrowing
) -> Object:
    """Returns the part of the report that the hub's own objects give."""
    chosen = [policy for _, policy in sorted(policies.items()) if narrowing.has_policy(policy)]
    names = set(filter(narrowing.has_cluster, clusters))
    if narrowing.names_policies and not narrowing.clusters:
        names &= {name for policy in chosen for name in policy.footprint.clusters}
    return {
        "clusters": [cluster_entry(clusters[name]) for name in sorted(names)],
        "policies": [policy_entry(policy, narrowing) for policy in chosen],
    }


def cluster_entry(cluster: Cluster) -> Object:
    return {
        "name": cluster.name,
        "role": cluster.spec.role,
        "clusterID": cluster.id,
        **({"peering": cluster.peering.phase} if cluster.is_peer else {}),
        "connection": cluster.spec.connection,
        **({"agent": cluster.agent.dump()} if cluster.agent.version else {}),
        "version": cluster.obj.get("status", {}).get("version", ""),
        "suspended": cluster.spec.suspend,
        "scheduling": cluster.spec.scheduling,
        **asdict(ReadyCondition.of(cluster.obj)),
        **({"windows": closed} if (closed := _closed_windows(cluster)) else {}),
    }


def _closed_windows(cluster: Cluster) -> str:
    """Shows a freeze even while no change waits for it."""
    if fault := windows.fault(cluster.spec.windows):
        return f"closed until this is fixed: spec.{fault}"
    if (closure := windows.calendar_of(cluster.spec.windows).closure(time.time())) is None:
        return ""
    if not closure.opens:
        return "closed, with no opening in sight"
    return f"closed until {times.at(closure.until).replace('.000', '')}"


def policy_entry(policy: Policy, narrowing: Narrowing) -> Object:
    def on_clusters(field: str, cluster: str) -> list[Object]:
        entries = policy.status.get(field, ())
        return [each for each in entries if narrowing.has_cluster(each[cluster])]

    healthy = policy.healthy
    has_health = bool(ready_condition({"status": policy.status}, "Healthy"))
    # A condition for an earlier generation is Pending, which is not one of health's words.
    health = "Progressing" if healthy.reason == "Pending" else healthy.reason
    unchecked = policy.status.get("uncheckedTypes")
    is_strict = bool(unchecked and policy.obj["spec"].get("health", {}).get("strict"))
    return {
        "name": policy.ref,
        "suspended": policy.suspended,
        **asdict(policy.ready),
        **({"health": health, "healthMessage": healthy.message} if has_health else {}),
        "clusters": on_clusters("clusters", "name"),
        "failures": on_clusters("failures", "cluster"),
        "unhealthy": on_clusters("unhealthy", "cluster"),
        **({"uncheckedTypes": unchecked, "strictHealth": is_strict} if unchecked else {}),
        "warnings": policy.status.get("warnings", []),
        # Add the fields that only this policy's mode reports, such as a Reflection's namespaces.
        **{
            name: value for name, value in policy.status.items() if name not in SHARED_STATUS_FIELDS
        },
    }


def _unplaced(hub: Client, config: Policy) -> Iterator[Object]:
    """Yields the federated objects that an error kept from being placed.

    They have no copies, so no policy's status counts them as failures.
    """
    with suppress(BadInput, NotServed):
        federated = config.spec(TypeConfigSpec).federated_type
        for obj in hub.list(Scope(HUB, federated.gvr), metadata_only=False):
            source = f"{federated.kind}/{Key.of(HUB, federated.gvr, obj).path}"
            for condition in (obj.get("status") or {}).get("conditions") or ():
                if condition.get("reason") not in (None, "", "CheckClusters"):
                    yield {"source": source, "reason": condition["reason"]}


def _ownerless(hub: Client, settings: Settings, clusters: Mapping[str, Cluster]) -> list[Object]:
    """What the workers' last searches found. Only the hub's own result is kept in Redis."""
    found = {name: cluster.ownerless for name, cluster in clusters.items()}
    with suppress(KubeferryError):
        found[HUB] = Searches(open_hubs_store(settings, cluster_id(hub))).on_hub()
    return [
        {"policy": policy["name"], "cluster": name, "copies": policy["copies"]}
        for name in sorted(found)
        for policy in found[name].get("policies", ())
    ]


def _queue(hub: Client, settings: Settings) -> Object:
    try:
        return asdict(WorkQueue(open_hubs_store(settings, cluster_id(hub))).depth())
    except Forbidden:
        return {"error": "not shown to a user who may not read kubeferry-system"}
    except KubeferryError as error:
        return {"error": str(error)}
