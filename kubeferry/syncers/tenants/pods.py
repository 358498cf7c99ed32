"""A tenant's Pods: for these, the host is scheduler and kubelet."""

from collections.abc import Iterator

from kubeferry.api import marks
from kubeferry.api.keys import NAMESPACES, NODES, RUNTIME_CLASSES, Key, Object
from kubeferry.syncers.base import Read
from kubeferry.syncers.replies import Bind, Delete, Fate, Reply, Revisit, SetStatus
from kubeferry.syncers.tenants import identity, scheduling
from kubeferry.syncers.tenants.tenancy import ENFORCE, Tenancy, is_public
from kubeferry.syncers.wishes import Later, Refusal, Removal, Skip, Wish
from kubeferry.syncers.workloads import pods

_RETRY_SECONDS = 5


def down(tenancy: Tenancy, key: Key, source: Object, read: Read) -> Iterator[Wish]:
    address = tenancy.address(key)
    if marks.is_terminating(source):
        yield Removal(address, pods.grace_seconds(source))
        return
    if not pods.has_started(source) and (obstacle := _obstacle(tenancy, address, source, read)):
        yield from obstacle
        return
    if not pods.is_finished(source):
        yield from identity.tokens(tenancy, key, source, read)
    body = tenancy.marked(pods.pod_body(address, source), source)
    server = tenancy.spec.api_server or read.server(key.cluster)
    identity.point_at_tenant(body, key, address, server)
    yield from scheduling.confine(tenancy, body["spec"], read)
    yield pods.pod_copy(address, body, source)


def up(source: Object | None, fate: Fate) -> Iterator[Reply]:
    if source:
        yield from _follow(source, fate)
    was_bound = source and source["spec"].get("nodeName")
    node = (fate.copy or fate.earlier or source or {}).get("spec", {}).get("nodeName")
    is_leaving = not fate.copy or marks.is_terminating(fate.copy)
    if node and fate.seen and (is_leaving or not was_bound):
        yield Revisit(Key(fate.address.cluster, NODES, "", node))


def _follow(source: Object, fate: Fate) -> Iterator[Reply]:
    copy, is_terminating = fate.copy, marks.is_terminating(source)
    if fate.is_gone and (is_terminating or pods.has_started(source)):
        yield Delete(0)
    if copy is None:
        return
    node = copy["spec"].get("nodeName")
    if not pods.is_finished(source):
        # This comes first: a Pod that has a node and has not started is taken to have chosen it.
        yield SetStatus(pods.reported_status(source, copy, started=bool(node)))
    if node and not source["spec"].get("nodeName") and not is_terminating:
        yield Bind(node)
    if node and marks.is_terminating(copy) and not is_terminating:
        yield Delete(pods.grace_seconds(copy))


def _obstacle(tenancy: Tenancy, address: Key, source: Object, read: Read) -> list[Wish]:
    spec = source["spec"]
    if spec.get("nodeName"):
        message = "only the host may choose a Pod's node; make it again without spec.nodeName"
        return [Skip("NodeNameNotAllowed", message, announce=True)]
    if spec.get("schedulingGates"):
        return [Skip("Gated", "it has scheduling gates")]
    # A runtime class brings tolerations of its own, and may be all that confines the Pod.
    name = spec.get("runtimeClassName")
    if name and not is_public(read(Key(address.cluster, RUNTIME_CLASSES, "", name))):
        message = f"{name} is not a public runtime class of the host's"
        return [Skip("RuntimeClassNotAllowed", message, announce=True)]
    namespace = read(Key(address.cluster, NAMESPACES, "", address.namespace))
    if namespace and not _is_guarded(tenancy, namespace):
        message = f"namespace {address.namespace} does not enforce the Tenant's Pod Security level"
        return [Refusal(address, "NamespaceNotGuarded", message), Later(_RETRY_SECONDS)]
    return []


def _is_guarded(tenancy: Tenancy, namespace: Object) -> bool:
    level = marks.labels(namespace).get(ENFORCE)
    return tenancy.owns(namespace) and level == tenancy.spec.pod_security
