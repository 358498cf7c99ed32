"""Copies: one that is not as we left it makes its source's key dirty."""

from collections.abc import Iterable, Sequence

from kubeferry.api import marks
from kubeferry.api.keys import Key
from kubeferry.engine.view import kind_of
from kubeferry.intake.base import Intake, Sighting
from kubeferry.queue.index import SeenCopy
from kubeferry.queue.lease import Lane


class CopyIntake(Intake):
    def take(self, sightings: Sequence[Sighting], lane: Lane) -> None:
        seen = [SeenCopy(each.key, each.fingerprint, _source(each)) for each in sightings]
        self.services.index.observe_copies(seen, lane)

    def known(self) -> Iterable[Key]:
        return self.services.index.copies(self.scope)

    def on_outage(self, began: bool) -> None:
        """A type that has arrived on a member should not wait for its copies' backoff."""
        if not began:
            self.services.ledger.list_again(
                policy.key
                for policy in self.services.view().policies.values()
                if self.scope.cluster in policy.footprint.clusters
                and policy.footprint.has_type(self.scope.gvr)
            )


def _source(sighting: Sighting) -> Key | None:
    source = sighting.obj and marks.source_key(sighting.obj, sighting.key.gvr.version)
    return source if source and not kind_of(source) else None
