"""Per-kind changes to a reflected copy, in addition to the rules for all copies."""

from collections.abc import Callable, Mapping

from kubeferry.apis import marks
from kubeferry.core.keys import CLAIMS, ENDPOINT_SLICES, INGRESSES, SERVICES, Key, Object
from kubeferry.kinds.portable import portable
from kubeferry.modes.reflection.node import node_name
from kubeferry.modes.reflection.types import ReflectionSpec
from kubeferry.modes.workloads.services import drop_addresses, take_over_slice

_INGRESS_CLASS = "kubernetes.io/ingress.class"
_STORAGE_CLASS = "volume.beta.kubernetes.io/storage-class"


def reflected(target: Key, source: Object, spec: ReflectionSpec) -> Object:
    body = marks.with_source_uid(portable(target, source), source)
    if translate := _TRANSLATORS.get(target.gvr.type):
        translate(body, source, spec)
    return body


def _service(body: Object, source: Object, spec: ReflectionSpec) -> None:
    drop_addresses(body["spec"])


def _endpoint_slice(body: Object, source: Object, spec: ReflectionSpec) -> None:
    # Drop endpoints that run on the member: its own controller puts them in its own slices.
    virtual = node_name(spec.cluster)
    body["endpoints"] = [
        each for each in body.get("endpoints") or () if each.get("nodeName") != virtual
    ]
    take_over_slice(body)


def _ingress(body: Object, source: Object, spec: ReflectionSpec) -> None:
    _map_class(body, source, "ingressClassName", _INGRESS_CLASS, spec.ingress_classes)


def _pvc(body: Object, source: Object, spec: ReflectionSpec) -> None:
    _map_class(body, source, "storageClassName", _STORAGE_CLASS, spec.storage_classes)


def _map_class(
    body: Object, source: Object, field: str, annotation: str, classes: Mapping[str, str]
) -> None:
    """Sets the ingress or storage class to the member's name for it. Drops an unmapped class."""
    older = body["metadata"]["annotations"].pop(annotation, None)
    name = source["spec"].get(field, older)
    body["spec"].pop(field, None)
    # Keep an empty name: it asks for no class, whereas no name asks for the default class.
    if name in classes or name == "":
        body["spec"][field] = classes.get(name, "")


_TRANSLATORS: dict[str, Callable[[Object, Object, ReflectionSpec], None]] = {
    SERVICES.type: _service,
    ENDPOINT_SLICES.type: _endpoint_slice,
    INGRESSES.type: _ingress,
    CLAIMS.type: _pvc,
}
