"""The NetworkPolicy and ResourceQuota of a host namespace, as copies of the tenant's Namespace.

A tenant can create and delete its Namespace at will. To keep it from escaping these guards that
way, workloads are created only after the guards, and the guards are deleted only after the Pods.
"""

from collections.abc import Iterable, Iterator

from kubeferry.apis import marks
from kubeferry.apis.selectors import LabelSelector, Scope
from kubeferry.core.errors import NotReadyYet
from kubeferry.core.keys import GVR, NAMESPACES, NETWORK_POLICIES, PODS, QUOTAS, Key, Object
from kubeferry.modes.tenants import network
from kubeferry.modes.tenants.tenancy import Tenancy
from kubeferry.sdk.context import Read
from kubeferry.sdk.desired import Desired, FullCopy, RenderError, RequeueAfter

NAME = "kubeferry-tenant"
_KINDS = {NETWORK_POLICIES: "NetworkPolicy", QUOTAS: "ResourceQuota"}
_RETRY_SECONDS = 2


def types(tenancy: Tenancy) -> list[GVR]:
    """Returns the types of the guards that the Tenant asks for."""
    asked = {NETWORK_POLICIES: tenancy.spec.network_isolation, QUOTAS: tenancy.spec.quota}
    return [gvr for gvr in _KINDS if asked[gvr]]


def targets(namespace: Key) -> list[Key]:
    """Returns where a host namespace's guards would be, whether asked for or not."""
    return [Key(namespace.cluster, gvr, namespace.name, NAME) for gvr in _KINDS]


def read_namespace(tenancy: Tenancy, key: Key, read: Read) -> Object | None:
    """Returns a tenant's Namespace, or only its metadata if it has this hub's label.

    The engine prunes the copies of a source that it reads with that label. A tenant could set the
    label to remove its guards, so such a Namespace is read from a list instead.
    """
    marked = LabelSelector(match_labels={marks.HUB_LABEL: tenancy.hub_id})
    scope = Scope(key.cluster, NAMESPACES, name=key.name, selector=marked)
    posing = read.list(scope) if types(tenancy) else ()
    return posing[0] if posing else read(key)


def desired(tenancy: Tenancy, namespace: Key, read: Read) -> Iterator[FullCopy]:
    for target in targets(namespace):
        if target.gvr in types(tenancy):
            is_quota = target.gvr == QUOTAS
            spec = (
                {"hard": {**tenancy.spec.quota}} if is_quota else network.isolation(tenancy, read)
            )
            body = tenancy.new_object(target, _KINDS[target.gvr], spec=spec)
            yield FullCopy(target, body, exact=True, makes_namespace=False)


def only_once_guarded(
    tenancy: Tenancy, target: Key, desires: Iterable[Desired], read: Read
) -> Iterator[Desired]:
    """Passes `desires` through, but delays creating `target` until its guards are enforced."""
    for each in desires:
        copy = each if isinstance(each, FullCopy) and each.target == target else None
        if copy and copy.create and (gvr := _lacking(tenancy, copy, read)):
            message = f"the {_KINDS[gvr]} of namespace {target.namespace} is not in force yet"
            yield RenderError(target, "NamespaceNotGuarded", message)
            yield RequeueAfter(_RETRY_SECONDS)
        else:
            yield each


def wait_for_pods(tenancy: Tenancy, target: Key, read: Read) -> None:
    """Raises if `target` is a guard that the Tenant asks for, and still has a Pod to confine."""
    if target.gvr in types(tenancy) and target.name == NAME:
        for pod in read.find(Scope(target.cluster, PODS, target.namespace)):
            raise NotReadyYet(f"it is deleted after pods {Key.of(target.cluster, PODS, pod).path}")


def _lacking(tenancy: Tenancy, copy: FullCopy, read: Read) -> GVR | None:
    """Returns the type of a guard that is not enforced yet. An existing copy never waits."""
    target = copy.target
    for gvr in types(tenancy):
        if not _is_enforced(tenancy, Key(target.cluster, gvr, target.namespace, NAME), read):
            live = read(target)
            return None if live and marks.source_uid(live) == marks.source_uid(copy.body) else gvr
    return None


def _is_enforced(tenancy: Tenancy, key: Key, read: Read) -> bool:
    guard = read(key)
    if not guard or not tenancy.owns(guard):
        return False
    # Admission uses a quota's status, which the host's controller fills in.
    return key.gvr != QUOTAS or guard.get("status", {}).get("hard") == guard["spec"].get("hard")
