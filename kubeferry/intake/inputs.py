"""Inputs, such as a namespace's labels: a change makes the sources that depend on it dirty."""

from collections.abc import Iterator, Sequence

from kubeferry.api.selectors import Scope
from kubeferry.engine.view import View
from kubeferry.intake.base import Intake, Sighting
from kubeferry.intake.sources import mark_selected
from kubeferry.kube.client import Client
from kubeferry.queue.lease import Lane
from kubeferry.syncers.base import Syncer


def input_scopes(view: View) -> set[Scope]:
    scopes = (scope for syncer in view.syncers.values() for scope in syncer.inputs)
    return {scope for scope in scopes if view.destinations[scope.cluster].id}


class InputIntake(Intake):
    def list_all(self, client: Client) -> tuple[Scope, str]:
        # Nothing is kept of inputs, so after a gap any of them may have changed.
        listed = super().list_all(client)
        self.services.ledger.list_again(
            syncer.policy.key for syncer in self._dependants(self.services.view())
        )
        return listed

    def take(self, sightings: Sequence[Sighting], lane: Lane) -> None:
        if lane is Lane.BULK:
            return
        view = self.services.view()
        for syncer in self._dependants(view):
            changed = {sighting.key for sighting in sightings}
            scopes = {repr(scope): scope for key in changed for scope in syncer.affected(key)}
            for scope in scopes.values():
                mark_selected(self.services, view, syncer, scope)

    def _dependants(self, view: View) -> Iterator[Syncer]:
        return (syncer for syncer in view.syncers.values() if self.scope in syncer.inputs)
