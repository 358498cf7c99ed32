"""Finds whether a new webhook configuration or APIService would have a Pod to answer it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from kubeferry.apis import marks
from kubeferry.apis.policy import Policy
from kubeferry.apis.selectors import LabelSelector, Scope
from kubeferry.core.keys import PODS, Key, Object
from kubeferry.engine.prune.copies import copies_scope
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.kinds import webhooks
from kubeferry.kinds.moment import seconds
from kubeferry.kinds.pod_health import period
from kubeferry.kinds.rules import rules_for
from kubeferry.kube.errors import Forbidden, NotServed
from kubeferry.sdk.desired import FullCopy

# The object follows a ready Pod quickly while the workload is this young.
_YOUNG_SECONDS, _POLL_SECONDS = 20, 1


def find_wait(snapshot: Snapshot, policy: Policy, copy: FullCopy) -> tuple[str, float] | None:
    """Returns what the copy waits for, and how soon to look again.

    It waits only for a workload that the policy has placed, and that is to have Pods.
    """
    member, is_blocking = snapshot.clients.of(copy.target.cluster), webhooks.can_block(copy.body)
    for service in dict.fromkeys(webhooks.services(copy.target, copy.body)):
        with suppress(Forbidden, NotServed):
            selector = ((member.get(service) or {}).get("spec") or {}).get("selector") or {}
            workload = selector and next(_workloads(snapshot, policy, service, selector), None)
            if not workload:
                continue
            selected = LabelSelector(match_labels=selector)
            scope = Scope(service.cluster, PODS, service.namespace, selector=selected)
            pods, now = member.list(scope, metadata_only=False), member.transport.clock.now()
            if not any(webhooks.is_enough(pod, is_blocking, now) for pod in pods):
                metadata, state = workload["metadata"], "ready" if is_blocking else "running"
                age = now - seconds(metadata.get("creationTimestamp"))
                return (
                    f"a {state} Pod of {metadata['name']} behind Service {service.path}",
                    _POLL_SECONDS if age < _YOUNG_SECONDS else min(period(age), 30),
                )
    return None


def _workloads(
    snapshot: Snapshot, policy: Policy, service: Key, selector: Mapping[str, str]
) -> Iterator[Object]:
    member = snapshot.clients.of(service.cluster)
    for gvr in policy.footprint.on(service.cluster):
        rules = rules_for(service.served_as(gvr))
        if rules.workload is None or rules.runs_once:
            continue
        scope = copies_scope(snapshot, service.cluster, gvr, service.namespace)
        for obj in member.list(scope, metadata_only=False):
            daemons = (obj.get("status") or {}).get("desiredNumberScheduled")
            has_no_node = daemons == 0 and "observedGeneration" in obj["status"]
            if (
                marks.annotations(obj).get(marks.POLICY) == policy.ref
                and selector.items() <= marks.labels(obj["spec"]["template"]).items()
                and obj["spec"].get("replicas") != 0
                and not has_no_node
            ):
                yield obj
