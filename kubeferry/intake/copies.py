"""Copies: one that is not as we left it makes its source's key dirty."""

from collections.abc import Iterable, Sequence

from kubeferry.api import marks
from kubeferry.api.keys import Key
from kubeferry.api.selectors import Scope
from kubeferry.engine.kinds import kind_of
from kubeferry.intake.base import Intake, Sighting
from kubeferry.intake.services import Services
from kubeferry.queue.index import UNKNOWN, SeenCopy
from kubeferry.queue.lease import Lane


class CopyIntake(Intake):
    # Most are the echoes of our own writes.
    coalesces = 0.1

    def __init__(self, services: Services, scope: Scope, origin: str = "") -> None:
        """`origin`: the scope selects only copies whose source is on that cluster."""
        super().__init__(services, scope)
        self._origin = origin

    def take(self, sightings: Sequence[Sighting], lane: Lane) -> None:
        seen = [SeenCopy(each.key, each.fingerprint, _source(each)) for each in sightings]
        self.services.index.observe_copies(seen, lane)

    def known(self) -> Iterable[Key]:
        return self.services.index.copies(self.scope, self._origin)

    def on_outage(self, began: bool) -> None:
        if began:
            # No record can vouch for a copy that nobody is watching.
            unwatched = [SeenCopy(address, UNKNOWN) for address in self.known()]
            self.services.index.observe_copies(unwatched, Lane.BULK)
        else:
            # A type that has arrived on a member should not wait for its copies' backoff.
            self.services.ledger.list_again(
                policy.key
                for policy in self.services.view().policies.values()
                if policy.footprint.has(self.scope.cluster, self.scope.gvr)
            )


def _source(sighting: Sighting) -> Key | None:
    source = sighting.obj and marks.source_key(sighting.obj, sighting.key.gvr.version)
    return source if source and not kind_of(source) else None
