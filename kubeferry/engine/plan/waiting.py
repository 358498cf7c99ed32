"""Represents in a plan a waiting copy that is neither read nor written."""

from dataclasses import dataclass

from kubeferry.sdk.desired import Desired, FullCopy, Meanwhile, RenderError


@dataclass(frozen=True)
class UntouchedCopy(RenderError):
    """Needs no request, like a RenderError, but counts as pending instead of failed."""


def untouched_if_waiting(desired: Desired) -> Desired:
    if isinstance(desired, FullCopy) and desired.wait and desired.waits(Meanwhile.NOTHING):
        return UntouchedCopy(desired.target, "Waiting", desired.wait.message, desired.health)
    return desired
