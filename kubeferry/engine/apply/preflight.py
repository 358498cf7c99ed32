"""Tries a copy in a server-side dry run, so that a release that would be refused changes nothing.

Only a definite refusal fails. A webhook that is down must not keep out the release that fixes it.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from kubeferry.apis.records import Cause
from kubeferry.core.errors import KubeferryError
from kubeferry.engine.apply.applier import Applier
from kubeferry.engine.apply.needs import NeedsMore, Waiting
from kubeferry.engine.apply.ownership import AlreadyExists
from kubeferry.engine.changes import Action, Change
from kubeferry.engine.prune.deletion import CannotRecreate
from kubeferry.kinds.rules import is_custom
from kubeferry.kube.errors import (
    Forbidden,
    Immutable,
    Invalid,
    NotServed,
    Unauthorized,
    Unreachable,
)
from kubeferry.sdk.desired import FullCopy

_REFUSALS = (AlreadyExists, CannotRecreate, Forbidden, Invalid)


class Postponed(Waiting):
    """The dry run found nothing against the copy, which is written at a later step."""

    def __init__(self, message: str, cause: Cause) -> None:
        super().__init__(message)
        self.cause = cause


def try_out(copy: FullCopy, dry_run: Applier) -> Change:
    """Returns the change if the copy is in sync. Otherwise raises Postponed, or a refusal."""
    try:
        if (change := dry_run.run()).action is Action.NONE:
            return change
    except (Unreachable, Unauthorized):
        raise
    except NotServed:
        # Another policy may be about to install the CRD, and may itself be waiting for this one.
        if not is_custom(copy.target.gvr):
            raise
    except _REFUSALS as refusal:
        if not _may_be_lifted(copy, refusal):
            raise
    except KubeferryError:
        pass
    message = copy.wait.message if copy.wait else ""
    raise Postponed(message, Cause.WAITING if dry_run.live else Cause.MISSING)


@contextmanager
def explaining_refusals(copy: FullCopy) -> Iterator[None]:
    """Retries a refusal that another object of the release causes, and adds advice to others."""
    try:
        yield
    except (Forbidden, Invalid) as refusal:
        if _may_be_lifted(copy, refusal):
            raise NeedsMore(f"it is refused for now: {refusal}") from None
        if type(refusal) is Immutable and copy.immutable_advice:
            refusal.args = (f"{refusal}; {copy.immutable_advice}",)
        raise


def _may_be_lifted(copy: FullCopy, refusal: KubeferryError) -> bool:
    is_by_server = isinstance(refusal, Forbidden | Invalid)
    return is_by_server and copy.may_be_lifted is not None and copy.may_be_lifted(str(refusal))
