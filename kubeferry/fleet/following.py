"""Follows the hub for `status --watch`."""

import time
from collections.abc import Iterator

from kubeferry.apis.kinds import Kind
from kubeferry.apis.policy import Policy
from kubeferry.apis.remotecluster import REMOTE_CLUSTER, Cluster
from kubeferry.apis.selectors import Scope
from kubeferry.app import registry
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import HUB, Key, Object
from kubeferry.engine.snapshot.loading import kind_scopes, list_kind
from kubeferry.fleet import status
from kubeferry.fleet.narrowing import Narrowing
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Forbidden
from kubeferry.telemetry.redaction import mask

_POLL_SECONDS = 1
#: With more changed objects than this, one list is cheaper than reading each.
_FEW_CHANGES = 10


def follow(hub: Client, narrowing: Narrowing) -> Iterator[Object]:
    """Yields a summary or an error every second. Only the first read of the hub may raise."""
    try:
        follower = _Follower(hub)
        clusters, policies = follower.read()
    except Forbidden:
        follower = None
        yield status.own_summary(hub, narrowing)
    else:
        narrowing.check_clusters(clusters)
        yield status.summary(clusters, policies, narrowing)

    def summary() -> Object:
        if follower is None:
            return status.own_summary(hub, narrowing)
        return status.summary(*follower.read(), narrowing)

    while True:
        time.sleep(_POLL_SECONDS)
        try:
            yield summary()
        except KubeferryError as error:
            yield {"error": mask(str(error))}


class _Follower:
    """Lists only metadata, and reads what has changed, since a large fleet's statuses are large."""

    def __init__(self, hub: Client) -> None:
        self._hub = hub
        self._scopes = kind_scopes(hub, registry())
        #: For each kind, the objects by their UID and version.
        self._known: dict[Kind, dict[tuple[str, str], Object]] = {}

    def read(self) -> tuple[dict[str, Cluster], dict[str, Policy]]:
        found = {kind: self._objects(kind, scope) for kind, scope in self._scopes.items()}
        clusters = map(Cluster, found.pop(REMOTE_CLUSTER))
        policies = (Policy(kind, obj) for kind, objects in found.items() for obj in objects)
        return (
            {each.name: each for each in clusters if not each.abandoned},
            {each.ref: each for each in policies},
        )

    def _objects(self, kind: Kind, scope: Scope) -> list[Object]:
        known, listed = self._known.get(kind, {}), list_kind(self._hub, kind, scope, True)
        if sum(_version(each) not in known for each in listed) > _FEW_CHANGES:
            objects = list_kind(self._hub, kind, scope, False)
        else:
            read = (
                known.get(_version(each)) or self._hub.get(Key.of(HUB, scope.gvr, each))
                for each in listed
            )
            objects = [each for each in read if each]
        self._known[kind] = {_version(each): each for each in objects}
        return objects


def _version(obj: Object) -> tuple[str, str]:
    return obj["metadata"]["uid"], obj["metadata"]["resourceVersion"]
