"""Implements `Read`, through which a syncer makes all its reads for one plan."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial

from kubeferry.apis.selectors import FEW_SCOPES, Scope
from kubeferry.core import times
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import Key, Object
from kubeferry.engine.plan.parents import MAX_PARENTS, parent_of
from kubeferry.engine.plan.readahead import ReadAhead
from kubeferry.engine.snapshot.context import selected
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.kube.errors import NotFound

#: Wraps each request to the named cluster. It may refuse the request by raising.
ReadLimiter = Callable[[str], AbstractContextManager[object]]


class Reader:
    def __init__(
        self,
        snapshot: Snapshot,
        limiter: ReadLimiter = nullcontext,
        issues_tokens: bool = False,
        ahead: ReadAhead | None = None,
        only: Collection[str] | None = None,
        explains: bool = False,
        within: str = "",
        is_new: bool = False,
    ) -> None:
        """With `only`, the plan is for those clusters alone."""
        self.only = only
        self.is_partial = only is not None
        self.explains = explains
        self.within = within
        self.is_new = is_new
        self._listed_by_name: Counter[tuple[str, str, str]] = Counter()
        self._ahead = ahead
        self._snapshot = snapshot
        self._limiter = limiter
        self._issues_tokens = issues_tokens
        self._lists: dict[str, Sequence[Object]] = {}
        self.objects: dict[Key, Object | None] = {}

    def among(self, clusters: Collection[str]) -> Sequence[str]:
        return sorted(clusters if self.only is None else filter(clusters.__contains__, self.only))

    def for_cluster(self, cluster: str) -> "Reader":
        """Returns a reader for one cluster's job, which starts with what this one has read."""
        reader = Reader(self._snapshot, issues_tokens=self._issues_tokens, only={cluster})
        reader.objects = dict(self.objects)
        return reader

    def is_selected(self, key: Key, obj: Object) -> bool:
        return any(
            key.id in syncer.declared.stored
            or any(scope.selects(key, obj) for scope in syncer.declared.sources)
            for syncer in self._snapshot.index.covering(key)
        )

    def is_derived(self, key: Key, obj: Object) -> bool:
        for _ in range(MAX_PARENTS):
            if (found := parent_of(self._snapshot, self, key, obj)) is None:
                break
            key, parent = found
            if parent is None:
                return bool(self._snapshot.index.covering(key))
            if self.is_selected(key, obj := parent):
                return True
        return False

    def __call__(self, key: Key) -> Object | None:
        if key not in self.objects:
            with self._limiter(key.cluster):
                self.objects[key] = self._read(key)
        return self.objects[key]

    def shared(self, key: Key) -> Object | None:
        if self._ahead and key not in self.objects:
            with self._limiter(key.cluster):
                client = self._snapshot.clients.of(key.cluster)
                self.objects[key] = self._ahead.shared(client, key)
        return self(key)

    def _read(self, key: Key) -> Object | None:
        if self._ahead:
            return self._ahead.get(self._snapshot.clients.of(key.cluster), key)
        return self._snapshot.clients.read(key)

    def list(self, scope: Scope, metadata_only: bool = True) -> Sequence[Object]:
        asked = repr((scope, metadata_only))
        if asked not in self._lists:
            listed = self._select(scope, metadata_only)
            self._lists[asked] = selected(scope, listed, self._snapshot.assumed)
        return self._lists[asked]

    def find(self, scope: Scope) -> Iterator[Object]:
        """Yields the objects in a scope, including those that a preview assumes."""
        if (listed := self._lists.get(repr((scope, False)))) is not None:
            yield from listed
            return
        for key_id, obj in self._snapshot.assumed.items():
            if scope.selects(Key.from_id(key_id, scope.gvr.version), obj):
                yield obj
        place = scope.cluster, scope.gvr.type, scope.namespace
        self._listed_by_name[place] += bool(scope.name)
        if not scope.name or self._listed_by_name[place] <= FEW_SCOPES:
            yield from self._select(scope, metadata_only=True)
            return
        # If a policy names many objects, one list finds them all.
        for obj in self.list(Scope(scope.cluster, scope.gvr, scope.namespace)):
            if obj["metadata"]["name"] == scope.name:
                yield obj

    def _select(self, scope: Scope, metadata_only: bool) -> Iterator[Object]:
        with self._limiter(scope.cluster):
            for obj in self._snapshot.clients.of(scope.cluster).list(scope, metadata_only):
                if scope.selects(Key.of(scope.cluster, scope.gvr, obj), obj):
                    yield obj

    def contents(self, cluster: str, namespace: str) -> Iterator[tuple[Key, Object]]:
        for served in self._snapshot.clients.of(cluster).discovery.everything(complete=True):
            if served.namespaced and served.watchable:
                for obj in self.list(Scope(cluster, served.gvr, namespace)):
                    yield Key.of(cluster, served.gvr, obj), obj

    def token(self, account: Key, request: Object) -> Object | None:
        seconds = request["expirationSeconds"]
        # Only a reconcile gets a real token. Previews and deletion checks get a placeholder.
        if not self._issues_tokens:
            return {"token": "a new token", "expirationTimestamp": times.now(seconds)}
        with self._limiter(account.cluster), suppress(NotFound):
            return self._snapshot.clients.of(account.cluster).request_token(
                account, seconds, request
            )
        return None

    def server(self, cluster: str) -> str:
        with self._limiter(cluster):
            kubeconfig = self._snapshot.clients.of(cluster).kubeconfig
        if kubeconfig.tunnel:
            raise BadInput(
                f"the hub reaches {cluster} through an agent, and knows no address for it; "
                "set its Tenant's spec.apiServer"
            )
        return kubeconfig.server


class SharedReader(Reader):
    """Shares each read with the threads that ask for the same object at the same time."""

    def _read(self, key: Key) -> Object | None:
        return self._snapshot.singleflight.get(key, partial(self._snapshot.clients.read, key))
