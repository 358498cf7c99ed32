"""Finds the containers in a body's Pod spec, each with its JSON pointer."""

from collections.abc import Iterator

from kubeferry.core.keys import Object
from kubeferry.kinds.rules import pod_spec_of, pod_spec_path


def containers(body: Object) -> Iterator[tuple[str, Object]]:
    yield from pod_spec_items(body, "initContainers")
    yield from pod_spec_items(body, "containers")


def pod_spec_items(body: Object, field: str) -> Iterator[tuple[str, Object]]:
    """Yields the items of one list. Skips malformed ones, which a patch can produce."""
    type_name = _type_of(body)
    items = (pod_spec_of(type_name, body) or {}).get(field)
    pointer = pod_spec_path(type_name).replace(".", "/")
    for number, item in enumerate(items) if isinstance(items, list) else ():
        if isinstance(item, dict):
            yield f"/{pointer}/{field}/{number}", item


def _type_of(body: Object) -> str:
    """Derives the type's name from the kind, by the plurals that Kubernetes assumes."""
    kind, group = body["kind"].lower(), body["apiVersion"].rpartition("/")[0]
    if kind.endswith("y") and not kind.endswith(("ay", "ey", "oy")):
        plural = f"{kind[:-1]}ies"
    else:
        plural = f"{kind}es" if kind.endswith("s") else f"{kind}s"
    return f"{plural}.{group}" if group else plural
