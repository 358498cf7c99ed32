"""Checks what to do when a member refuses a change to an immutable field.

The difference may come from the member's admission, not from the source. For example, a webhook may
rewrite a Job's image at creation. No apply can undo that, and recreating the Job would not help.
"""

import re
from collections.abc import Iterable

import orjson
from jsonpointer import JsonPointer

from kubeferry.core.keys import Key, Object
from kubeferry.kinds.patches import merge_patch
from kubeferry.kube.client import Client, conditional
from kubeferry.kube.errors import Conflict, Forbidden, Immutable, Invalid


class BoundToOtherData(Immutable):
    """Its message has advice of its own, because recreating the copy is no remedy."""


def pointer_to(field: str) -> str:
    """Turns a field as the server names it, such as `spec.ports[0].port`, into a JSON pointer."""
    return str(JsonPointer.from_parts(re.sub(r"\[(\d+)\]", r".\1", field).split(".")).path)


def check_binding(pointers: Iterable[str], body: Object, live: Object) -> None:
    """Raises if `body` would bind the copy to other data. Recreating it could lose the data."""
    for pointer in map(JsonPointer, pointers):
        wanted, present = pointer.resolve(body, None), pointer.resolve(live, None)
        if wanted and present and merge_patch(present, wanted) != present:
            field = ".".join(pointer.parts)
            raise BoundToOtherData(
                f"{field} is {orjson.dumps(present).decode()} there, and cannot be changed in "
                "place; move the data and delete the copy, or add the field to ignoreFields",
                (field,),
            )


def changed_by_admission(
    member: Client, target: Key, live: Object, body: Object, refusal: Immutable
) -> list[str]:
    """Returns pointers to the refused fields if admission changed them all, and otherwise [].

    Admission changed a field if a dry-run create of `body` gives the field its live value.
    """
    pointers = [JsonPointer(pointer_to(field)) for field in refusal.fields]
    try:
        trial_name = f"{target.name[:30].rstrip('.-')}-kubeferry-trial"
        trial = member.create(target, conditional(body, {"name": trial_name}), dry_run=True)
    except (Conflict, Forbidden, Invalid):
        return []
    # Defaults may contain the object's own name and UID, as a Job's labels do.
    text = orjson.dumps(trial).decode()
    for field in ("name", "uid"):
        text = text.replace(trial["metadata"][field], live["metadata"][field])
    trial = orjson.loads(text)
    same = (each.resolve(trial, None) == each.resolve(live, ()) for each in pointers)
    return [each.path for each in pointers] if all(same) else []


def check_replacement(member: Client, target: Key, body: Object) -> None:
    """Raises if the member would refuse to create `body` after the existing copy is deleted."""
    try:
        member.create(target, body, dry_run=True)
    except Conflict:
        # The server validates first, and only then notices that the name is taken.
        pass
    except Invalid as refusal:
        # The existing copy still uses its node ports, and deleting it frees them.
        ports_in_use = refusal.fields and all(each.endswith("odePort") for each in refusal.fields)
        if not ports_in_use:
            raise
