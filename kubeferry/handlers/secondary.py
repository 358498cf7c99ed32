"""Handles objects that sources depend on, such as a Namespace whose labels a policy selects.

When such an object changes, the sources that depend on it are enqueued.
"""

from collections.abc import Iterator, Sequence

from kubeferry.apis import marks
from kubeferry.apis.selectors import Scope
from kubeferry.core.keys import HUB, Key
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.handlers.base import EventHandler, Observation
from kubeferry.handlers.services import Services
from kubeferry.handlers.sources import enqueue_selected, selected_keys
from kubeferry.kube.client import Client
from kubeferry.sdk.full_syncer import FullSyncer
from kubeferry.state.copies.index import GONE
from kubeferry.state.queue.request import Lane


def secondary_scopes(snapshot: Snapshot) -> set[Scope]:
    """Returns the policies' secondary watches, on clusters that have been identified."""
    scopes = (
        scope for syncer in snapshot.syncers.values() for scope in syncer.declared.secondary_watches
    )
    return {scope for scope in scopes if snapshot.destinations[scope.cluster].id}


class SecondaryHandler(EventHandler):
    def __init__(self, services: Services, scope: Scope) -> None:
        super().__init__(services, scope)
        self._last_seen: dict[Key, str] = {}
        #: For objects that are policy inputs: the fingerprint without the status, and the labels.
        self._inputs: dict[Key, tuple[str, dict[str, str]]] = {}

    def list_all(self, client: Client) -> tuple[Scope, str]:
        # Anything may have changed while this process was not watching, so the dependent policies
        # list all their sources again. That is why `handle` enqueues nothing for a list.
        self._last_seen.clear()
        self._inputs.clear()
        listed = super().list_all(client)
        dependants = self._dependants(self.services.snapshot())
        self.services.changes.add(each.policy.key for each in dependants if each.declared.inputs)
        self.services.statuses.list_again(each.policy.key for each in dependants)
        return listed

    def handle(self, observations: Sequence[Observation], lane: Lane) -> None:
        snapshot = self.services.snapshot()
        dependants = self._dependants(snapshot)
        inputs = [it for each in observations for it in self._inputs_of(each, dependants)]
        changed = {each.key for each in observations if self._note_change(each, dependants)}
        if lane is not Lane.LIVE:
            return
        outdated = {
            each.policy.key for each, scope in inputs if scope not in each.declared.captured
        }
        woken = {each.policy.key for each, _ in inputs} - outdated
        self.services.queue.enqueue(woken, Lane.LIVE)
        self.services.changes.add(outdated)
        self.services.statuses.list_again(outdated)
        for syncer in dependants:
            if changed and syncer.declared.reads_destinations and self.scope.cluster != HUB:
                keys = selected_keys(snapshot, syncer)
                self.services.queue.enqueue(keys, Lane.LIVE, on=[self.scope.cluster])
                continue
            scopes = {repr(scope): scope for key in changed for scope in syncer.map_to_sources(key)}
            for scope in scopes.values():
                enqueue_selected(self.services, snapshot, syncer, scope)

    def _inputs_of(
        self, observation: Observation, dependants: list[FullSyncer]
    ) -> Iterator[tuple[FullSyncer, Scope]]:
        """Yields each syncer's inputs that have the object, if it has changed."""
        key, obj = observation.key, observation.obj or {"metadata": {}}
        fingerprint, labels = self._inputs.pop(key, (None, None))
        scopes = [
            (each, scope)
            for each in dependants
            for scope in each.declared.inputs
            if scope.covers(key)
        ]
        if observation.fingerprint != GONE:
            self._inputs[key] = observation.fingerprint, marks.labels(obj)
        for syncer, scope in scopes if fingerprint != observation.fingerprint else ():
            was_selected = labels is not None and scope.selects(
                key, {"metadata": {"labels": labels}}
            )
            if was_selected or scope.selects(key, obj):
                yield syncer, scope

    def _note_change(self, observation: Observation, dependants: list[FullSyncer]) -> bool:
        """Remembers the object's fingerprint, and returns whether it has changed."""
        earlier = self._last_seen.pop(observation.key, None)
        fingerprint = observation.fingerprint_for(dependants)
        if fingerprint != GONE:
            self._last_seen[observation.key] = fingerprint
        return earlier != fingerprint

    def _dependants(self, snapshot: Snapshot) -> list[FullSyncer]:
        syncers = snapshot.syncers.values()
        return [each for each in syncers if self.scope in each.declared.secondary_watches]
