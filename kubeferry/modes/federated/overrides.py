"""Applies overrides as KubeFed did, which is more lenient than RFC 6902."""

import re
from collections.abc import Mapping, Sequence

from jsonpointer import JsonPointer, JsonPointerException

from kubeferry.core.errors import BadInput
from kubeferry.core.keys import Object
from kubeferry.kinds import patches
from kubeferry.modes.federated.types import ClusterOverride, ClusterOverrides

_FIXED = ("/kind", "/metadata/name", "/metadata/namespace", "/metadata/generateName")


def by_cluster(overrides: Sequence[ClusterOverrides]) -> Mapping[str, Sequence[ClusterOverride]]:
    found: dict[str, Sequence[ClusterOverride]] = {}
    for entry in overrides:
        name, paths = entry.cluster_name, set()
        if name in found:
            raise BadInput(f"spec.overrides: cluster {name!r} is listed twice")
        for each in entry.cluster_overrides:
            if each.path in _FIXED:
                raise BadInput(f"spec.overrides for {name}: {each.path} cannot be overridden")
            if each.path in paths:
                raise BadInput(f"spec.overrides for {name}: {each.path} is listed twice")
            paths.add(each.path)
        found[name] = entry.cluster_overrides
    return found


def overridden(body: Object, overrides: Sequence[ClusterOverride]) -> Object:
    body, identity = dict(body), patches.identity(body)
    patcher = patches.JsonPatcher()
    for each in overrides:
        if operation := _operation(body, each):
            patcher.apply(body, operation)
    if isinstance(metadata := body.get("metadata"), dict):
        maps = {name: metadata.get(name) or {} for name in ("labels", "annotations")}
        body["metadata"] = metadata | maps
    # KubeFed let these be overridden, for members with another API version or other controllers.
    lenient = {"/apiVersion", "/metadata/finalizers"}
    patches.check_identity(identity, body, except_for=lenient)
    patches.fold_string_data(body)
    return body


def _operation(body: Object, override: ClusterOverride) -> Object | None:
    """Returns the RFC 6902 operation that does what KubeFed did, or None for a no-op."""
    try:
        *outer, last = JsonPointer(override.path).parts
    except (JsonPointerException, ValueError):
        raise BadInput(f"{override.path!r} is not a path such as /spec/replicas") from None
    op = override.op or "replace"
    parts: list[str] = []
    # A negative index counts from the end.
    for step in (*outer, last):
        parent = JsonPointer.from_parts(parts).resolve(body, None)
        if isinstance(parent, list) and re.fullmatch(r"-\d+", step):
            is_insertion = op == "add" and len(parts) == len(outer)
            index = len(parent) + int(step)
            # Adding at -1 appends, so an insertion goes after the item that it names.
            step = str(index + 1 if is_insertion else index)
        parts.append(step)
    is_missing = isinstance(parent, dict) and last not in parent
    # KubeFed patched an object that included the member's own annotations. Ours does not, so
    # removing a missing annotation is not an error.
    if op == "remove" and is_missing and outer == ["metadata", "annotations"]:
        return None
    return {
        "op": "add" if op == "replace" and is_missing else op,
        "path": JsonPointer.from_parts(parts).path,
        "value": override.value,
    }
