"""Renders a template into a copy.

A copy that KubeFed made is rendered by KubeFed's rules from then on, so that adopting it changes
nothing. They take no labels from the hub's Namespace and no annotations from the template, and they
let an override win over a retained field.
"""

from collections.abc import Sequence
from dataclasses import replace

from kubeferry.apis import marks
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import GVR, Key, Object
from kubeferry.kinds import patches, pod_security
from kubeferry.kinds.portable import portable
from kubeferry.modes.federated import retained
from kubeferry.modes.federated.overrides import overridden
from kubeferry.modes.federated.types import MANAGED, ClusterOverride, FederatedSpec
from kubeferry.sdk.desired import FullCopy, RenderError

_KUBEFED = "kubefed"


def copy_of(
    target: Key,
    kind: str,
    spec: FederatedSpec,
    patch: Sequence[ClusterOverride],
    namespace: Object | None,
) -> FullCopy | RenderError:
    """Returns the copy for one cluster, with that cluster's overrides applied.

    For a FederatedNamespace, `namespace` is the hub's Namespace, and the template is merged on top.
    Neither the template nor an override can lower the Pod Security level that the hub enforces.
    """
    given = spec.template or {}
    if namespace:
        given = patches.merge_patch(portable(target, namespace), given)
    elif spec.template is None:
        return RenderError(target, "ComputeResourceFailed", "spec.template is missing")
    try:
        body = _from_template(target, kind, given)
    except BadInput as error:
        return RenderError(target, "ComputeResourceFailed", f"spec.template: {error}")
    try:
        body = _managed(pod_security.at_least(namespace, overridden(body, patch)))
        target = _in_its_version(target, body)
    except BadInput as error:
        return RenderError(target, "ApplyOverridesFailed", str(error))
    retain_replicas = bool(spec.retain_replicas)

    def body_for(live: Object) -> Object:
        if not _is_from_kubefed(live):
            return retained.with_values(
                body, live, retained.pointers(target, body, retain_replicas)
            )
        bare = _from_template(target, kind, spec.template or {})
        kept = _managed(
            overridden(retained.as_kubefed_did(target, bare, live, retain_replicas), patch)
        )
        annotations = marks.annotations(kept) | {marks.ADOPTED_FROM: _KUBEFED}
        return kept | {"metadata": kept["metadata"] | {"annotations": annotations}}

    # The member's controller fills in the rules of an aggregated ClusterRole.
    is_aggregated = target.gvr.resource == "clusterroles" and body.get("aggregationRule")
    ignored = ("/rules",) if is_aggregated else ()
    return FullCopy(target, body, ignored, body_for=body_for, lenient=True, successor_to=MANAGED)


def _is_from_kubefed(live: Object) -> bool:
    labels = marks.labels(live)
    is_being_adopted = labels.get(MANAGED) == "true" and marks.HUB_LABEL not in labels
    return is_being_adopted or marks.annotations(live).get(marks.ADOPTED_FROM) == _KUBEFED


def _from_template(target: Key, kind: str, template: Object) -> Object:
    """Returns the template as an object.

    Only labels and annotations are taken from its metadata, since exported objects carry much more.
    """
    metadata = template.get("metadata") or {}
    if not isinstance(metadata, dict):
        raise BadInput("metadata must be a map")
    body = {name: template[name] for name in template if name != "status"}
    body |= {"apiVersion": template.get("apiVersion") or target.gvr.api_version, "kind": kind}
    body["metadata"] = {
        "name": target.name,
        **({"namespace": target.namespace} if target.namespace else {}),
        **{name: _without_marks(metadata.get(name) or {}) for name in ("labels", "annotations")},
    }
    if target.gvr.type == "jobs.batch" and isinstance(body.get("spec"), dict):
        # The member would delete the finished copy, and kubeferry would then run the Job again.
        body["spec"] = patches.merge_patch(body["spec"], {"ttlSecondsAfterFinished": None})
    patches.identity(body)
    return body


def _managed(body: Object) -> Object:
    return body | {
        "metadata": body["metadata"] | {"labels": marks.labels(body) | {MANAGED: "true"}}
    }


def _in_its_version(target: Key, body: Object) -> Key:
    """Returns the target in the API version that the body names, which an override may change."""
    gvr = GVR.parse(f"{body.get('apiVersion')}/{target.gvr.resource}")
    if gvr.group != target.gvr.group:
        raise BadInput(f"apiVersion must be a version of {target.gvr.type}")
    return replace(target, gvr=gvr)


def _without_marks(values: object) -> object:
    if not isinstance(values, dict):
        return values
    return {name: value for name, value in values.items() if name not in marks.ALL}
