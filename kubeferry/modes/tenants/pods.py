"""A tenant's Pods: for these, the host is scheduler and kubelet."""

from collections.abc import Iterator

from kubeferry.apis import marks
from kubeferry.core.keys import NAMESPACES, NODES, RUNTIME_CLASSES, Key, Object
from kubeferry.modes.tenants import dns, identity, network, scheduling
from kubeferry.modes.tenants.tenancy import ENFORCE, Tenancy, is_public
from kubeferry.modes.workloads import edits, pods
from kubeferry.sdk.context import Read
from kubeferry.sdk.desired import DeleteCopy, Desired, RenderError, RequeueAfter, Skip, Warn
from kubeferry.sdk.write_back import Bind, CopyObservation, Delete, Enqueue, SetStatus, SourceAction

_RETRY_SECONDS = 5


def desired(tenancy: Tenancy, key: Key, source: Object, read: Read) -> Iterator[Desired]:
    target = tenancy.target(key)
    if marks.is_terminating(source):
        yield DeleteCopy(target, pods.grace_seconds(source))
        return
    if not pods.has_started(source) and (obstacle := _obstacle(tenancy, target, source, read)):
        yield from obstacle
        return
    if not pods.is_finished(source):
        yield from identity.tokens(tenancy, key, source, read)
    body = tenancy.with_tenant_marks(pods.pod_body(target, source), source)
    server = tenancy.spec.api_server or read.server(key.cluster)
    identity.point_at_tenant(body, key, target, server)
    yield from scheduling.confine(tenancy, body["spec"], read)
    if dns.is_used_by(tenancy, body["spec"]) and not pods.has_started(source):
        dns.point_pod(tenancy, body["spec"], key.namespace, dns.address(tenancy, read))
    for name in network.drop_other_networks(body) if tenancy.spec.network_isolation else ():
        yield Warn("NetworkNotAllowed", f"{name} is dropped: the tenant's network is isolated")
    yield pods.pod_copy(target, body, source)


def write_back(
    tenancy: Tenancy, source: Object | None, observed: CopyObservation
) -> Iterator[SourceAction]:
    """Updates the tenant's Pod, and enqueues the host's Node when the Pod arrives or leaves."""
    if source:
        yield from _follow(source, observed)
    if source and observed.copy and not pods.is_finished(source):
        tolerations = scheduling.allowed_tolerations(tenancy, source["spec"])
        yield from edits.warnings(source, observed.copy, tolerations)
    was_bound = source and source["spec"].get("nodeName")
    node = (observed.copy or observed.earlier or source or {}).get("spec", {}).get("nodeName")
    is_leaving = not observed.copy or marks.is_terminating(observed.copy)
    if node and observed.seen and (is_leaving or not was_bound):
        yield Enqueue(Key(observed.target.cluster, NODES, "", node))


def _follow(source: Object, observed: CopyObservation) -> Iterator[SourceAction]:
    """Makes the tenant's Pod follow its copy: the same status, node and deletion."""
    copy, is_terminating = observed.copy, marks.is_terminating(source)
    if observed.is_gone and (is_terminating or pods.has_started(source)):
        yield Delete(0)
    if copy is None:
        return
    node = copy["spec"].get("nodeName")
    if not pods.is_finished(source):
        # Set the status before binding. A bound Pod that has not started would look as if the
        # tenant had chosen its node, and be refused.
        yield SetStatus(pods.reported_status(source, copy, started=bool(node)))
    if node and not source["spec"].get("nodeName") and not is_terminating:
        yield Bind(node)
    if node and marks.is_terminating(copy) and not is_terminating:
        yield Delete(pods.grace_seconds(copy))


def _obstacle(tenancy: Tenancy, target: Key, source: Object, read: Read) -> list[Desired]:
    """Returns why the Pod may not be created on the host, or an empty list if it may."""
    spec = source["spec"]
    if spec.get("nodeName"):
        message = "only the host may choose a Pod's node; make it again without spec.nodeName"
        return [Skip("NodeNameNotAllowed", message, announce=True)]
    if spec.get("hostNetwork") and tenancy.spec.network_isolation:
        message = (
            "no NetworkPolicy confines a Pod with spec.hostNetwork; make it again without that"
        )
        return [Skip("NetworkNotAllowed", message, announce=True)]
    if spec.get("schedulingGates"):
        return [Skip("Gated", "it has scheduling gates")]
    # Allow only public runtime classes. A class adds tolerations, and may be the Pod's sandbox.
    name = spec.get("runtimeClassName")
    if name and not is_public(read.shared(Key(target.cluster, RUNTIME_CLASSES, "", name))):
        message = f"{name} is not a public runtime class of the host's"
        return [Skip("RuntimeClassNotAllowed", message, announce=True)]
    namespace = read.shared(Key(target.cluster, NAMESPACES, "", target.namespace))
    if namespace and not _enforces_pod_security(tenancy, namespace):
        message = f"namespace {target.namespace} does not enforce the Tenant's Pod Security level"
        return [RenderError(target, "NamespaceNotGuarded", message), RequeueAfter(_RETRY_SECONDS)]
    if dns.is_used_by(tenancy, spec) and not dns.address(tenancy, read):
        message = "the tenant's DNS has no address on the host yet"
        return [RenderError(target, "DNSNotReady", message), RequeueAfter(_RETRY_SECONDS)]
    return []


def _enforces_pod_security(tenancy: Tenancy, namespace: Object) -> bool:
    level = marks.labels(namespace).get(ENFORCE)
    return tenancy.owns(namespace) and level == tenancy.spec.pod_security
