"""kubeferry's finalizer, on policies and registrations."""

from kubeferry.api import marks
from kubeferry.api.keys import Key, Object
from kubeferry.kube.client import Client, unchanged


def set_finalizer(client: Client, key: Key, obj: Object, present: bool) -> Object:
    finalizers = obj["metadata"].get("finalizers", [])
    if (marks.FINALIZER in finalizers) == present or (present and marks.is_terminating(obj)):
        return obj
    others = [name for name in finalizers if name != marks.FINALIZER]
    wanted = [*others, marks.FINALIZER] if present else others
    return client.patch(key, {"metadata": {**unchanged(obj), "finalizers": wanted}})
