"""Decides whether kubeferry may write to an object that it finds at a copy's target."""

from enum import Enum, auto

from kubeferry.apis import marks
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import Object
from kubeferry.sdk.checks import Problem


class AlreadyExists(KubeferryError):
    reason = "AlreadyExists"


class Unmanaged(KubeferryError):
    retryable = False

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.message)
        self.reason = problem.reason


class Ownership(Enum):
    OURS = auto()
    #: The UID is our copy's, but the ownership labels are gone, as after `kubectl replace`.
    REPLACED = auto()
    ADOPTING = auto()


def ownership_of(
    live: Object, hub_id: str, source_id: str, recorded_uid: str, adopt: bool, advice: str
) -> Ownership:
    """Returns why kubeferry may write to `live`. Raises `AlreadyExists` if it may not."""
    hub = marks.labels(live).get(marks.HUB_LABEL)
    source = marks.annotations(live).get(marks.SOURCE)
    if marks.is_copy_of(live, hub_id, source_id):
        return Ownership.OURS
    if hub not in (None, hub_id):
        raise AlreadyExists(f"an object of this name exists, and is a copy made by hub {hub}")
    if live["metadata"]["uid"] == recorded_uid:
        return Ownership.OURS if hub or source else Ownership.REPLACED
    if hub and source:
        raise AlreadyExists("an object of this name exists, and is the copy of another source")
    if marks.annotations(live).get(marks.ORPHANED_FROM) == hub_id:
        return Ownership.OURS
    if marks.AGENT_LABEL in marks.labels(live):
        # A wrong edit, or a later prune, would cut the cluster off until someone goes there.
        raise AlreadyExists("an object of this name exists, and belongs to the cluster's agent")
    if adopt:
        return Ownership.ADOPTING
    raise AlreadyExists(f"an object of this name exists that kubeferry did not make; {advice}")
