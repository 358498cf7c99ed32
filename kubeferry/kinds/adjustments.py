"""The changes to a copy that depend on its content. `rules` says which kind gets which."""

from fnmatch import fnmatchcase

from kubeferry.core.keys import Object


def service(body: Object) -> None:
    """Drops the allocated cluster IPs. A headless Service keeps `clusterIP: None`."""
    spec = body.get("spec", {})
    spec.pop("clusterIPs", None)
    if spec.get("clusterIP") != "None":
        spec.pop("clusterIP", None)


def job(body: Object) -> None:
    """Drops the generated selector and labels, which identify the source Job."""
    if body["spec"].get("manualSelector"):
        return
    body["spec"].pop("selector", None)
    for metadata in (body["metadata"], body["spec"]["template"].get("metadata", {})):
        for label in ("controller-uid", "job-name"):
            for spelling in (label, f"batch.kubernetes.io/{label}"):
                metadata.get("labels", {}).pop(spelling, None)


def job_without_ttl(body: Object) -> None:
    """Drops the TTL. Otherwise the member would delete the finished Job, and it would run again."""
    body["spec"].pop("ttlSecondsAfterFinished", None)


def job_selector(body: Object) -> tuple[str, ...]:
    spec = body.get("spec") or {}
    return ("/spec/selector",) if spec.get("selector") and not spec.get("manualSelector") else ()


def cluster_role(body: Object) -> None:
    """Drops aggregated rules, which the member's controller fills in."""
    if body.get("aggregationRule"):
        body.pop("rules", None)


def pod(body: Object) -> None:
    """Drops the service account token's volume and mounts, which admission adds again."""
    spec = body["spec"]
    containers = (*spec["containers"], *spec.get("initContainers", ()))
    for parent, field in ((spec, "volumes"), *((each, "volumeMounts") for each in containers)):
        items = parent.pop(field, ())
        if kept := [item for item in items if not item["name"].startswith("kube-api-access-")]:
            parent[field] = kept


def service_account(body: Object) -> None:
    """Drops references to the pull secret that OpenShift generates for each ServiceAccount."""
    generated = f"{body['metadata']['name']}-dockercfg-?????"
    for field in ("imagePullSecrets", "secrets"):
        items = body.pop(field, ())
        if kept := [each for each in items if not fnmatchcase(each.get("name", ""), generated)]:
            body[field] = kept
