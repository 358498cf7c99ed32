"""Decides which fields of a manifest's copy are left to the member once the copy exists."""

from dataclasses import replace

from jsonpointer import resolve_pointer

from kubeferry.core.blanks import is_blank
from kubeferry.kinds.rules import rules_for
from kubeferry.sdk.desired import FullCopy


def as_authored(copy: FullCopy) -> FullCopy:
    """A binding is the member's own, unless the manifest names one."""
    rules, ignored = rules_for(copy.target), list(copy.ignored)
    for pointer in rules.binding:
        if pointer in ignored and not is_blank(resolve_pointer(copy.body, pointer, None)):
            # Only the rule's entry goes. If `ignoreFields` has the pointer too, that one stays.
            ignored.remove(pointer)
    return replace(copy, ignored=(*ignored, *rules.completed_fields(copy.body)))
