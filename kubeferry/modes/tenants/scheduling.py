"""What a tenant's Pod may ask of the host's scheduler."""

from collections.abc import Iterator

from kubeferry.core.keys import PRIORITY_CLASSES, Key, Object
from kubeferry.modes.tenants.tenancy import Tenancy, is_public, namespace_label
from kubeferry.modes.workloads import pods
from kubeferry.sdk.context import Read
from kubeferry.sdk.desired import Warn

# Every Pod has these: they say how long it stays on a node that has failed.
_USUAL_TAINTS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


def confine(tenancy: Tenancy, spec: Object, read: Read) -> Iterator[Warn]:
    """Removes disallowed scheduling fields from `spec`, and yields a warning for each."""
    for term in pods.affinity_terms(spec):
        _confine_term(tenancy, term)
    tolerations = spec.get("tolerations", [])
    spec["tolerations"] = allowed_tolerations(tenancy, spec)
    if lost := [each for each in tolerations if each not in spec["tolerations"]]:
        taints = ", ".join(each.get("key", "every taint") for each in lost)
        yield Warn("TolerationNotAllowed", f"the host does not let it tolerate {taints}")
    if name := spec.get("priorityClassName"):
        key = Key(tenancy.spec.host, PRIORITY_CLASSES, "", name)
        if name.startswith("system-") or not is_public(read.shared(key)):
            del spec["priorityClassName"]
            yield Warn("PriorityNotAllowed", f"{name} is not a public class of the host's")


def allowed_tolerations(tenancy: Tenancy, spec: Object) -> list[Object]:
    return [each for each in spec.get("tolerations", ()) if _is_allowed(tenancy, each)]


def _is_allowed(tenancy: Tenancy, toleration: Object) -> bool:
    key = toleration.get("key")
    is_usual = key in _USUAL_TAINTS and toleration.get("effect") == "NoExecute"
    return is_usual or (bool(key) and key in tenancy.spec.allowed_tolerations)


def _confine_term(tenancy: Tenancy, term: Object) -> None:
    """Limits a Pod affinity term to the tenant's own Pods and namespaces on the host."""
    if "namespaces" in term:
        term["namespaces"] = list(map(tenancy.namespace, term["namespaces"]))
    if (selector := term.get("namespaceSelector")) is not None:
        labels = selector.get("matchLabels", {})
        selector["matchLabels"] = {namespace_label(key): labels[key] for key in labels}
        for requirement in selector.get("matchExpressions", ()):
            requirement["key"] = namespace_label(requirement["key"])
    for name in ("labelSelector", "namespaceSelector"):
        if (selector := term.get(name)) is not None:
            selector["matchLabels"] = {**selector.get("matchLabels", {}), **tenancy.labels}
