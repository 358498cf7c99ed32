"""The types in `spec.extraResources`: which are allowed, and how their status is copied back."""

from kubeferry.apis import fieldsets, marks
from kubeferry.core.keys import INGRESSES, Object, ResourceType

_MAKES_PODS = "would run Pods on the host that pass none of the checks"
_GRANTS = "would let the tenant give itself rights on the host"
_NETWORK = "would let the tenant change the host's network rules"
_OWN = "is read by kubeferry itself"
#: Why a type is never copied, by API group. An entry also covers its subgroups.
_REFUSED_GROUPS = {
    "apps": _MAKES_PODS,
    "batch": _MAKES_PODS,
    "apps.openshift.io": _MAKES_PODS,
    "rbac.authorization.k8s.io": _GRANTS,
    "authorization.openshift.io": _GRANTS,
    "policy.networking.k8s.io": _NETWORK,
    "cilium.io": _NETWORK,
    "projectcalico.org": _NETWORK,
    "antrea.io": _NETWORK,
    "k8s.ovn.org": _NETWORK,
    "cni.cncf.io": _NETWORK,
    marks.DOMAIN: _OWN,
    "kubefed.io": _OWN,
}
_HAVE_OWN_RULES = ("", "events.k8s.io", "discovery.k8s.io")


def refusal(served: ResourceType) -> str:
    """Returns why a tenant's objects of this type may not go to the host, or "" if they may."""
    group, kind = served.gvr.group, served.kind
    for refused, why in _REFUSED_GROUPS.items():
        if f".{group}".endswith(f".{refused}"):
            return why
    if kind.endswith("NetworkPolicy"):
        return _NETWORK
    if kind.endswith("Quota") or kind == "LimitRange":
        return "would let the tenant set its own limits"
    if not served.namespaced:
        return "is not namespaced"
    if group in _HAVE_OWN_RULES or served.gvr.type == INGRESSES.type:
        return "is copied already, or never"
    return ""


def reported_status(source: Object, copy: Object) -> Object:
    """Returns the copy's status, with each `observedGeneration` in the source's numbering.

    The two generations differ once edits have reached the copy together, or it has been repaired.
    """
    status = copy.get("status") or {}
    # Without a status subresource, each status write raises the generation, which would loop.
    if not isinstance(status, dict) or any(map(fieldsets.is_ours, fieldsets.entries(source))):
        return status

    def renumbered(part: Object) -> Object:
        if not isinstance(part, dict) or not isinstance(part.get("observedGeneration"), int):
            return part
        behind = max(0, copy["metadata"].get("generation", 0) - part["observedGeneration"])
        generation = source["metadata"].get("generation", 0)
        return part | {"observedGeneration": max(0, generation - behind)}

    if isinstance(conditions := status.get("conditions"), list):
        status = status | {"conditions": list(map(renumbered, conditions))}
    return renumbered(status)
