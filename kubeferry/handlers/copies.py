"""Handles copies. When one differs from what kubeferry last wrote, its source is enqueued."""

from collections.abc import Iterable, Sequence

from kubeferry.apis import marks
from kubeferry.apis.selectors import Scope
from kubeferry.core.keys import Key
from kubeferry.handlers.base import EventHandler, Observation
from kubeferry.handlers.services import Services
from kubeferry.kube.watch import Event
from kubeferry.state.copies.index import UNKNOWN, SeenCopy
from kubeferry.state.queue.request import Lane


class CopyHandler(EventHandler):
    def __init__(
        self, services: Services, scope: Scope, targets: Sequence[Key] | None = None
    ) -> None:
        """If the scope selects only some copies, pass their possible keys as `targets`."""
        super().__init__(services, scope)
        self._targets = targets

    def handle(self, observations: Sequence[Observation], lane: Lane) -> None:
        self.services.index.observe_copies(self.seen(observations), lane)

    def seen(self, observations: Sequence[Observation]) -> list[SeenCopy]:
        return [
            SeenCopy(each.key, self._fingerprint(each), self._source(each), each.version)
            for each in observations
        ]

    def known(self) -> Iterable[Key]:
        if self._targets is None:
            return self.services.index.copies(self.scope)
        return self.services.index.copies_among(self.scope, self._targets)

    def on_outage(self, began: bool) -> None:
        if began:
            # An unwatched copy can change unnoticed, so its record can no longer be trusted.
            unwatched = [SeenCopy(target, UNKNOWN) for target in self.known()]
            self.services.index.observe_copies(unwatched, Lane.BULK)
        else:
            # The type may just have been installed. Retry its copies now, not after their backoff.
            self.services.statuses.list_again(
                policy.key
                for policy in self.services.snapshot().policies.values()
                if policy.footprint.has(self.scope.cluster, self.scope.gvr)
            )

    def _fingerprint(self, observation: Observation) -> str:
        return UNKNOWN if self.after_gap and observation.obj else observation.fingerprint

    def _source(self, observation: Observation) -> Key | None:
        """Returns the key in the copy's source annotation, unless that is a policy or cluster."""
        source = observation.obj and marks.source_key(observation.obj, observation.key.gvr.version)
        return source if source and not self.services.registry.kind_of(source) else None


def handle_together(batches: Sequence[tuple[CopyHandler, list[Event]]]) -> None:
    """Handles the events of many watches with few calls to Redis."""
    seen = (
        copy for handler, events in batches for copy in handler.seen(handler.observations(events))
    )
    batches[0][0].services.index.observe_copies(seen, Lane.LIVE)
