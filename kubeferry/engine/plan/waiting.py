"""The plan's form of a copy that waits, and about which nothing is done meanwhile."""

from dataclasses import dataclass

from kubeferry.sdk.desired import Desired, FullCopy, Meanwhile, RenderError


@dataclass(frozen=True)
class UntouchedCopy(RenderError):
    """Like a RenderError, it needs no request. But it counts as pending, not as failed."""


def untouched_if_waiting(desired: Desired) -> Desired:
    if isinstance(desired, FullCopy) and desired.wait and desired.waits(Meanwhile.NOTHING):
        return UntouchedCopy(desired.target, "Waiting", desired.wait.message, desired.health)
    return desired
