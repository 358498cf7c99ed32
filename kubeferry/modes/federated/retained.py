"""The fields in which an existing copy keeps the member's value, if it has one."""

import copy

from jsonpointer import JsonPointer

from kubeferry.apis import fieldsets, marks
from kubeferry.core.keys import SERVICES, Key, Object
from kubeferry.kinds.rules import rules_for
from kubeferry.modes.federated.types import MANAGED

_PORT_IDENTITY = ("name", "protocol", "port")


def pointers(target: Key, body: Object, retain_replicas: bool) -> tuple[str, ...]:
    """Returns the retained fields. Node ports need no entry, because the API server keeps them."""
    found = rules_for(target).retained_fields + (("/spec/replicas",) if retain_replicas else ())
    if target.gvr.type == SERVICES.type:
        return (*found, "/spec/clusterIP", "/spec/clusterIPs")
    if target.gvr.type == "serviceaccounts" and not body.get("secrets"):
        return (*found, "/secrets")
    return found


def with_values(body: Object, live: Object, fields: tuple[str, ...]) -> Object:
    """Returns `body` with the live value of each of the fields that has one."""
    body = copy.deepcopy(body)
    for pointer in map(JsonPointer, fields):
        if (value := pointer.resolve(live, None)) is None:
            continue
        parent = body
        for step in pointer.parts[:-1]:
            parent = parent.setdefault(step, {}) if isinstance(parent, dict) else None
        if isinstance(parent, dict):
            parent[pointer.parts[-1]] = copy.deepcopy(value)
    return body


def as_kubefed_did(target: Key, body: Object, live: Object, retain_replicas: bool) -> Object:
    """Returns `body` with all that KubeFed retained, which includes annotations and node ports."""
    body = with_values(body, live, pointers(target, body, retain_replicas))
    body["metadata"]["annotations"] = _our_annotations(live)
    if target.gvr.type != SERVICES.type:
        return body
    body = with_values(body, live, ("/spec/healthCheckNodePort",))
    ports = JsonPointer("/spec/ports").resolve(body, None)
    for port in ports if isinstance(ports, list) else ():
        for theirs in live["spec"].get("ports", ()):
            if _is_same_port(port, theirs) and "nodePort" in theirs:
                port["nodePort"] = theirs["nodePort"]
    return body


def _is_same_port(port: object, theirs: Object) -> bool:
    return isinstance(port, dict) and all(port.get(n) == theirs.get(n) for n in _PORT_IDENTITY)


def _our_annotations(live: Object) -> dict[str, str]:
    """Returns the annotations that KubeFed or kubeferry wrote. An apply keeps the others."""
    written = fieldsets.written_by(
        live, lambda entry: fieldsets.is_ours(entry) or fieldsets.has_label(entry, MANAGED)
    )
    ours = written.get("f:metadata", {}).get("f:annotations", {})
    return {
        name: value
        for name, value in marks.annotations(live).items()
        if f"f:{name}" in ours and name not in marks.ALL
    }
