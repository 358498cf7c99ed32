"""Notices a chart that was rendered without `-n`, for another namespace than the Secret's."""

from collections.abc import Sequence

from kubeferry.core.keys import Object
from kubeferry.fleet.packing.objects import names


def wrong_namespace_note(objects: Sequence[Object], namespace: str, of_context: str) -> str:
    """Returns the note, or "". It is not an error, as a ClusterPropagation may place them."""
    if not namespace or any(obj["metadata"].get("namespace") == namespace for obj in objects):
        return ""
    service_accounts = [
        obj["metadata"]["name"]
        for obj in objects
        if obj["kind"] == "ServiceAccount" and "namespace" not in obj["metadata"]
    ]
    # Without -n, Helm renders for the namespace of its kubeconfig's context, or for `default`.
    for other in sorted({"default", of_context} - {namespace, ""}):
        if found := [obj for obj in objects if _names_namespace(obj, other, service_accounts)]:
            return (
                f"the Secret is in namespace {namespace}, but namespace {other} is named by "
                f"{names(found)}; if Helm rendered them, pass -n {namespace} to helm template too"
            )
    return ""


def _names_namespace(obj: Object, namespace: str, service_accounts: Sequence[str]) -> bool:
    """Whether it is in the namespace, or binds a role to one of these ServiceAccounts there."""
    subjects = obj.get("subjects")
    return obj["metadata"].get("namespace") == namespace or any(
        isinstance(each, dict)
        and each.get("namespace") == namespace
        and each.get("name") in service_accounts
        for each in (subjects if isinstance(subjects, list) else ())
    )
