"""Starts a resync of namespaces when a hub namespace's Pod Security labels change.

A change that no watch saw is left to the periodic resync.
"""

from collections.abc import Iterable, Sequence

from kubeferry.apis.selectors import Scope
from kubeferry.apis.tasks import RESYNC
from kubeferry.core.keys import NAMESPACES, Key
from kubeferry.handlers.base import EventHandler, Observation
from kubeferry.handlers.services import Services
from kubeferry.kinds import pod_security
from kubeferry.state.copies.index import GONE
from kubeferry.state.queue.request import Lane


class PodSecurityHandler(EventHandler):
    def __init__(self, services: Services, scope: Scope) -> None:
        super().__init__(services, scope)
        self._labels: dict[Key, dict[str, str]] = {}

    def handle(self, observations: Sequence[Observation], lane: Lane) -> None:
        present = (each for each in observations if each.fingerprint != GONE)
        seen = {each.key: pod_security.labels(each.obj) for each in present}
        # Send before recording the labels, so that a failed send is retried.
        if any(self._labels.get(key, labels) != labels for key, labels in seen.items()):
            self.services.store.send(RESYNC, {"gvr": str(NAMESPACES)})
        self._labels |= seen
        for each in observations:
            if each.key not in seen:
                self._labels.pop(each.key, None)

    def known(self) -> Iterable[Key]:
        return list(self._labels)
