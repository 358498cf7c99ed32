"""What rendering reads of a member: its APIs, and the objects that a release has there already."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from kubeferry.apis import marks
from kubeferry.apis.policy import Policy
from kubeferry.apis.remotecluster import Cluster
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import Key, Object
from kubeferry.kube.client import Client

#: By cluster ID: when its APIs were read, and their kinds. All of a process's policies share it.
_apis: dict[str, tuple[float, dict[str, list[str] | None]]] = {}


class NotYet(KubeferryError):
    """Nothing can be rendered for one cluster now. The other clusters do not wait for it."""


@dataclass(frozen=True)
class Members:
    policy: Policy
    hub_id: str
    adopts: bool
    client_of: Callable[[Cluster], Client]
    #: APIs that were read at most this many seconds ago are not read again.
    max_age: float = 2
    #: By cluster: why it is too early to read its APIs for the first time.
    too_early: Mapping[str, str] = field(default_factory=dict)

    def api_versions(self, cluster: Cluster, earlier: tuple[str, ...]) -> tuple[str, ...]:
        """Returns them as Helm wants them: such as `apps/v1`, and `apps/v1/Deployment`.

        What cannot be read stays as in `earlier`, so that an outage removes no object.
        """
        if not earlier and cluster.name in self.too_early:
            raise NotYet(self.too_early[cluster.name])
        read_at, kinds = _apis.get(cluster.id, (None, {}))
        try:
            if read_at is None or time.monotonic() - read_at > self.max_age:
                with self._reading(cluster) as client:
                    _, kinds = _apis[cluster.id] = time.monotonic(), client.api_versions()
        except NotYet:
            if earlier:
                return earlier
            raise
        found = set(kinds)
        for version, names in kinds.items():
            found.update(f"{version}/{name}" for name in names or ())
            if names is None:
                found.update(each for each in earlier if each.startswith(f"{version}/"))
        return tuple(sorted(found))

    def live(self, cluster: Cluster, namespace: str, obj: Object) -> Object | None:
        """Returns the object as it is on the cluster. `namespace` is the default.

        Raises if it is someone else's. A password that was generated now would replace theirs as
        soon as the policy was told to adopt it.
        """
        home = self.policy.key.namespace
        with self._reading(cluster) as client:
            served = client.discovery.by_kind(obj["apiVersion"], obj["kind"])
            if served is None:
                return None
            namespace = (obj["metadata"].get("namespace") or namespace) if served.namespaced else ""
            if home not in ("", namespace):
                return None
            key = Key(cluster.name, served.gvr, namespace, obj["metadata"]["name"])
            found = client.get(key)
        if found is None or self.adopts or self.is_ours(found):
            return found
        where = " in a ClusterPropagation" if home else ""
        raise NotYet(
            f"{served.kind} {key.path} exists on {cluster.name}, and this policy did not make it; "
            f"remove it, or set conflictPolicy: Adopt{where}"
        )

    def is_ours(self, live: Object) -> bool:
        annotations, home = marks.annotations(live), self.policy.key.namespace
        if marks.is_copy(live, self.hub_id):
            # A team may not read what a cluster-wide policy has put into its namespace.
            return not home or annotations.get(marks.POLICY, "").startswith(f"Propagation/{home}/")
        return annotations.get(marks.ORPHANED_FROM) == self.hub_id

    @contextmanager
    def _reading(self, cluster: Cluster) -> Iterator[Client]:
        if not cluster.is_ready:
            raise NotYet(f"{cluster.name} is not Ready")
        try:
            yield self.client_of(cluster)
        except KubeferryError as error:
            raise NotYet(str(error)) from None
