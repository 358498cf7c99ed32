"""Inputs, such as a namespace's labels: a change makes the sources that depend on it dirty."""

from collections.abc import Iterator, Sequence

from kubeferry.api.keys import Key
from kubeferry.api.selectors import Scope
from kubeferry.engine.view import View
from kubeferry.intake.base import Intake, Sighting
from kubeferry.intake.services import Services
from kubeferry.intake.sources import mark_selected
from kubeferry.kube.client import Client
from kubeferry.queue.index import GONE
from kubeferry.queue.lease import Lane
from kubeferry.syncers.base import Syncer


def input_scopes(view: View) -> set[Scope]:
    scopes = (scope for syncer in view.syncers.values() for scope in syncer.inputs)
    return {scope for scope in scopes if view.destinations[scope.cluster].id}


class InputIntake(Intake):
    def __init__(self, services: Services, scope: Scope) -> None:
        super().__init__(services, scope)
        self._last_seen: dict[Key, str] = {}

    def list_all(self, client: Client) -> tuple[Scope, str]:
        # Another process may have had this watch, so after a gap any input may have changed.
        self._last_seen.clear()
        listed = super().list_all(client)
        self.services.ledger.list_again(
            syncer.policy.key for syncer in self._dependants(self.services.view())
        )
        return listed

    def take(self, sightings: Sequence[Sighting], lane: Lane) -> None:
        changed = {each.key for each in sightings if self._is_news(each)}
        if lane is Lane.BULK or not changed:
            return
        view = self.services.view()
        for syncer in self._dependants(view):
            scopes = {repr(scope): scope for key in changed for scope in syncer.affected(key)}
            for scope in scopes.values():
                mark_selected(self.services, view, syncer, scope)

    def _is_news(self, sighting: Sighting) -> bool:
        earlier = self._last_seen.pop(sighting.key, None)
        if sighting.fingerprint != GONE:
            self._last_seen[sighting.key] = sighting.fingerprint
        return earlier != sighting.fingerprint

    def _dependants(self, view: View) -> Iterator[Syncer]:
        return (syncer for syncer in view.syncers.values() if self.scope in syncer.inputs)
