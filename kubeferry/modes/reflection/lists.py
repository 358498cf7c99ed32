"""DenyList and AllowList: which objects of a reflected namespace are left out."""

from collections.abc import Mapping

from kubeferry.apis import marks
from kubeferry.core.keys import ENDPOINT_SLICES, HUB, SERVICES, Key, Object
from kubeferry.modes.workloads.services import SERVICE_NAME
from kubeferry.sdk.context import Read
from kubeferry.sdk.desired import Skip

SKIP = f"{marks.DOMAIN}/skip-reflection"
ALLOW = f"{marks.DOMAIN}/allow-reflection"


def left_out(key: Key, source: Object, list_kinds: Mapping[str, str], read: Read) -> Skip | None:
    """Returns why an annotation leaves the source out, or None if it is reflected.

    `list_kinds` maps a type to DenyList or AllowList. Namespaces and Pods are never left out.
    """
    annotations, list_kind = marks.annotations(source), list_kinds.get(key.gvr.type)
    name = key.gvr.type == ENDPOINT_SLICES.type and marks.labels(source).get(SERVICE_NAME)
    # Users cannot annotate generated EndpointSlices, so a slice uses its Service's annotations.
    if name and (service := read(Key(HUB, SERVICES, key.namespace, name))):
        annotations = marks.annotations(service) | annotations
        list_kind = list_kinds.get(SERVICES.type, list_kind)
    if list_kind == "DenyList" and annotations.get(SKIP, "false") != "false":
        return Skip("Skipped", f"it has the annotation {SKIP}")
    if list_kind == "AllowList" and annotations.get(ALLOW, "false") == "false":
        return Skip("NotAllowed", f"it lacks the annotation {ALLOW}")
    return None
