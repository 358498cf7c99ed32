"""Makes a template into an object, and says which of its fields the member keeps."""

import copy
from collections.abc import Sequence
from dataclasses import replace

from kubeferry.api import marks
from kubeferry.api.errors import BadInput
from kubeferry.api.keys import GVR, Key, Object
from kubeferry.api.kubefed import MANAGED, ClusterOverride, FederatedSpec
from kubeferry.syncers import patches
from kubeferry.syncers.federated.overrides import overridden
from kubeferry.syncers.portable import portable, rules_for
from kubeferry.syncers.wishes import Copy, Refusal


def copy_of(
    address: Key,
    kind: str,
    spec: FederatedSpec,
    patch: Sequence[ClusterOverride],
    namespace: Object | None,
) -> Copy | Refusal:
    """For a FederatedNamespace, `namespace` is the hub's own, which underlies any template."""
    given = spec.template or {}
    if namespace:
        given = patches.merge_patch(portable(address, namespace), given)
    elif spec.template is None:
        return Refusal(address, "ComputeResourceFailed", "spec.template is missing")
    try:
        body = _from_template(address, kind, given)
    except BadInput as error:
        return Refusal(address, "ComputeResourceFailed", f"spec.template: {error}")
    try:
        body = _managed(overridden(body, patch))
        address = _in_its_version(address, body)
    except BadInput as error:
        return Refusal(address, "ApplyOverridesFailed", str(error))
    ignored = _retained(address, body, bool(spec.retain_replicas))
    return Copy(address, body, ignored, lenient=True, successor_to=MANAGED)


def _from_template(address: Key, kind: str, template: Object) -> Object:
    """Of its metadata only labels and annotations count: exported objects come with much more."""
    metadata = template.get("metadata") or {}
    if not isinstance(metadata, dict):
        raise BadInput("metadata must be a map")
    body = copy.deepcopy({name: template[name] for name in template if name != "status"})
    body |= {"apiVersion": template.get("apiVersion") or address.gvr.api_version, "kind": kind}
    body["metadata"] = {
        "name": address.name,
        **({"namespace": address.namespace} if address.namespace else {}),
        **{name: _without_marks(metadata.get(name) or {}) for name in ("labels", "annotations")},
    }
    if address.gvr.type == "jobs.batch" and isinstance(body.get("spec"), dict):
        # The member would delete the finished copy, and we would run it again.
        body["spec"].pop("ttlSecondsAfterFinished", None)
    patches.identity(body)
    return body


def _managed(body: Object) -> Object:
    return body | {
        "metadata": body["metadata"] | {"labels": marks.labels(body) | {MANAGED: "true"}}
    }


def _in_its_version(address: Key, body: Object) -> Key:
    gvr = GVR.parse(f"{body.get('apiVersion')}/{address.gvr.resource}")
    if gvr.group != address.gvr.group:
        raise BadInput(f"apiVersion must be a version of {address.gvr.type}")
    return replace(address, gvr=gvr)


def _retained(address: Key, body: Object, retain_replicas: bool) -> tuple[str, ...]:
    """Allocated ports need no pointer: a server keeps them when an update leaves them out."""
    pointers = rules_for(address).members_own + (("/spec/replicas",) if retain_replicas else ())
    if address.gvr.type == "services":
        return (*pointers, "/spec/clusterIP", "/spec/clusterIPs")
    if address.gvr.type == "serviceaccounts" and not body.get("secrets"):
        return (*pointers, "/secrets")
    if address.gvr.resource == "clusterroles" and body.get("aggregationRule"):
        return (*pointers, "/rules")
    return pointers


def _without_marks(values: object) -> object:
    if not isinstance(values, dict):
        return values
    return {name: value for name, value in values.items() if name not in marks.ALL}
