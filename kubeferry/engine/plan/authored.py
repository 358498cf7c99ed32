"""Decides which fields of a manifest's copy are left to the member once the copy exists."""

from dataclasses import replace

from jsonpointer import resolve_pointer

from kubeferry.core.blanks import is_blank
from kubeferry.kinds.rules import rules_for
from kubeferry.sdk.desired import FullCopy


def as_authored(copy: FullCopy) -> FullCopy:
    """Leaves a binding, such as a PVC's volume, to the member unless the manifest sets it."""
    rules, ignored = rules_for(copy.target), list(copy.ignored)
    for pointer in rules.binding:
        if pointer in ignored and not is_blank(resolve_pointer(copy.body, pointer, None)):
            # Remove only the rule's entry. If `ignoreFields` has the same pointer, that stays.
            ignored.remove(pointer)
    return replace(copy, ignored=(*ignored, *rules.completed_fields(copy.body)))
