"""Finds a policy's unhealthy objects on one member, with their Pods and Events."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Literal

from kubeferry.apis import marks
from kubeferry.apis.checks import CHECK_FOOTPRINT
from kubeferry.apis.health import HEALTHY, CopyHealth, Health
from kubeferry.apis.kinds import ready_condition
from kubeferry.apis.records import State
from kubeferry.apis.selectors import LabelSelector, Scope
from kubeferry.checks.member import OWNER_LABEL, owner_label
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import EVENTS, GVR, PODS, Key, Object
from kubeferry.engine.preview.comparison import Comparison, ComparisonScope, DeadlinePassed
from kubeferry.fleet.failure import pods
from kubeferry.fleet.failure.recorded import failed_copies, failed_revision
from kubeferry.fleet.failure.replies import FailureReport, RecordedFailure, UnhealthyObject
from kubeferry.fleet.visibility.ownership import Owned, Visibility
from kubeferry.fleet.visibility.secrets import SecretValues, masked
from kubeferry.kinds import health
from kubeferry.kube.errors import Forbidden, NotServed
from kubeferry.telemetry.redaction import mask

_MAX_OBJECTS, _MAX_PODS = 20, 5
# A page has up to 500 objects.
_MAX_PAGES = 10
_COMPARISON_SECONDS = 10
_JOBS = GVR("batch", "v1", "jobs")


def explain_failure(visibility: Visibility, ref: str, cluster: str) -> FailureReport:
    policy = visibility.policies[ref]
    secrets = SecretValues(visibility.snapshot, visibility.may_read)
    recorded = [*failed_revision(policy, cluster), *failed_copies(policy, cluster)]
    # A rollback may have taken the policy off the cluster on which it failed.
    if not recorded:
        visibility.check_clusters([cluster])
    found, member_error = list[UnhealthyObject](), ""
    try:
        _check_reachable(visibility, cluster)
        search = _Search(visibility, secrets, ref, cluster)
        for owned, verdict in search.unhealthy(recorded):
            found.append(search.describe(owned, verdict))
        member_error = search.why_incomplete
    except KubeferryError as error:
        member_error = mask(str(error), secrets.of_policy(ref, cluster))
    return FailureReport(
        policy=ref,
        cluster=cluster,
        recorded=recorded,
        member_error=member_error,
        objects=found,
        logs=pods.first_log(pod for each in found for pod in each.pods),
    )


def _check_reachable(visibility: Visibility, name: str) -> None:
    """Spares the user a timeout, if the hub already knows that the member is down."""
    if (cluster := visibility.snapshot.destinations.get(name)) and not cluster.is_ready:
        reason = ready_condition(cluster.obj).get("reason", "")
        raise KubeferryError(f"{name} is not Ready: {reason}".rstrip(": "))


class _Search:
    def __init__(
        self, visibility: Visibility, secrets: SecretValues, ref: str, cluster: str
    ) -> None:
        self._visibility = visibility
        self._secrets = secrets
        self._policy = visibility.policies[ref]
        self._cluster = cluster
        self._client = visibility.snapshot.clients.of(cluster)
        self._listed = cache(self._list)
        #: Why some copies have not been judged, or "".
        self.why_incomplete = ""

    def unhealthy(self, recorded: Sequence[RecordedFailure]) -> list[tuple[Owned, CopyHealth]]:
        """Returns the worst first. An object that the hub has blamed is included in any case."""
        judged = dict(self._compared()) | dict(self._one_offs())
        verdicts = dict(self._blamed(recorded)) | judged
        found = []
        for key, verdict in sorted(verdicts.items(), key=lambda it: (it[1].health.rank, it[0])):
            obj = self._client.get(key)
            if obj and (owned := self._visibility.owned(key, obj)):
                found.append((owned, verdict))
            if len(found) == _MAX_OBJECTS:
                break
        return found

    def describe(self, owned: Owned, verdict: CopyHealth) -> UnhealthyObject:
        key, secrets = owned.key, self._secrets.around(owned)
        warnings = self._listed(EVENTS, key.namespace, "type=Warning") if key.namespace else []
        listed = self._listed(PODS, key.namespace) if key.namespace else []
        own_pods = {it.uid: it for it in self._below(owned, PODS, listed)}
        shown = []
        for pod in pods.worst_first((it.obj for it in own_pods.values()), warnings)[:_MAX_PODS]:
            own = own_pods[pod["metadata"]["uid"]]
            shown.append(pods.describe_pod(own, pods.about(pod, warnings), self._secrets))
        others = [it for it in warnings if it["involvedObject"].get("kind") != "Pod"]
        events = list(self._below(owned, EVENTS, others))
        secrets = secrets.union(*map(self._secrets.around, events))
        return UnhealthyObject(
            kind=owned.obj["kind"],
            type=key.gvr.type,
            namespace=key.namespace,
            name=key.name,
            role=_role_of(owned.obj),
            health=verdict.health,
            message=masked(verdict.message, secrets),
            events=pods.describe_events(owned, (it.obj for it in events), self._secrets, secrets),
            pod_count=len(own_pods),
            pods=shown,
        )

    def _blamed(self, recorded: Sequence[RecordedFailure]) -> Iterator[tuple[Key, CopyHealth]]:
        """A failed revision's object that the comparison has found no fault with has recovered."""
        recovered = CopyHealth(Health.UNKNOWN) if self.why_incomplete else HEALTHY
        for gvr in self._policy.footprint.on(self._cluster) if recorded else ():
            with suppress(NotServed):
                served = self._client.discovery.by_gvr(gvr)
                for each in (it for it in recorded if it.kind == served.kind):
                    verdict = recovered if each.revision else _as_health(each.state, each.message)
                    yield Key(self._cluster, gvr, each.namespace, each.name), verdict

    def _compared(self) -> Iterator[tuple[Key, CopyHealth]]:
        """The status lists only the least healthy copies of the whole fleet, so all are judged."""
        snapshot = self._visibility.snapshot
        if self._policy.suspended or snapshot.destinations[self._cluster].spec.suspend:
            self.why_incomplete = "copies are not judged while their policy or cluster is suspended"
            return
        deadline = time.monotonic() + _COMPARISON_SECONDS
        scope = ComparisonScope(
            [self._cluster], with_health=True, is_overdue=lambda: time.monotonic() > deadline
        )
        try:
            for each in Comparison(snapshot, [self._policy.ref], scope).all_differences():
                outcome = each.outcome
                if outcome.state is State.FAILED or outcome.reason in list(Health):
                    yield each.target, _as_health(outcome.reason, outcome.message)
        except DeadlinePassed:
            self.why_incomplete = f"not all copies were judged within {_COMPARISON_SECONDS} s"

    def _one_offs(self) -> Iterator[tuple[Key, CopyHealth]]:
        """Yields the Jobs and Pods of hooks and checks that have not succeeded."""
        hub_id, policy = self._visibility.snapshot.hub.id, self._policy
        has_checks = self._cluster in policy.status.get(CHECK_FOOTPRINT, {}).get("clusters", ())
        for gvr, judge in ((_JOBS, health.job), (PODS, health.pod_phase)):
            labels = [{marks.HUB_LABEL: hub_id}] if policy.footprint.has(self._cluster, gvr) else []
            labels += [{OWNER_LABEL: owner_label(hub_id, policy.ref)}] if has_checks else []
            for each in labels:
                selector = LabelSelector(match_labels=each)
                scope = Scope(self._cluster, gvr, policy.source_namespace, selector=selector)
                for obj in self._read(scope):
                    if _role_of(obj) != "Copy" and (verdict := judge(obj)) != HEALTHY:
                        yield Key.of(self._cluster, gvr, obj), verdict

    def _below(self, root: Owned, gvr: GVR, objects: Sequence[Object]) -> Iterator[Owned]:
        for obj in objects:
            found = self._visibility.owned(Key.of(self._cluster, gvr, obj), obj)
            if found and any(each.uid == root.uid for each in found.lineage):
                yield found

    def _list(self, gvr: GVR, namespace: str, fields: str = "") -> list[Object]:
        return list(self._read(Scope(self._cluster, gvr, namespace, fields=fields)))

    def _read(self, scope: Scope) -> Iterator[Object]:
        # A peer lets us read neither Pods nor Events.
        with suppress(Forbidden):
            kind = self._client.discovery.by_gvr(scope.gvr).kind
            head = {"apiVersion": scope.gvr.api_version, "kind": kind}
            for page in islice(self._client.pages(scope, metadata_only=False), _MAX_PAGES):
                yield from (head | each for each in page.items)


def _as_health(word: str, message: str) -> CopyHealth:
    return CopyHealth(Health(word) if word in list(Health) else Health.DEGRADED, message)


def _role_of(obj: Object) -> Literal["Copy", "Hook", "Check"]:
    if OWNER_LABEL in marks.labels(obj):
        return "Check"
    return "Hook" if marks.HOOK_RUN in marks.annotations(obj) else "Copy"
