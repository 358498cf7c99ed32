"""The client for one API server. Objects are plain dicts."""

import copy
from base64 import urlsafe_b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import orjson

from kubeferry.apis.marks import FIELD_MANAGER
from kubeferry.apis.selectors import Scope
from kubeferry.core import nesting
from kubeferry.core.keys import CRDS, NAMESPACES, Key, Object
from kubeferry.kube import errors
from kubeferry.kube.discovery import Discovery
from kubeferry.kube.kubeconfig import Kubeconfig
from kubeferry.kube.log import LogOptions, read_lines
from kubeferry.kube.paths import ACCEPT_METADATA, filters_of, path_of, watch_request
from kubeferry.kube.request import HttpRequest, HttpResponse
from kubeferry.kube.stream import Stream
from kubeferry.kube.transport import Transport
from kubeferry.kube.watch import Watch

# Servers from 1.30 on list every type in one response.
_ACCEPT_DISCOVERY = (
    "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json"
)
_ACCEPT_TABLE = "application/json;as=Table;g=meta.k8s.io;v=v1,application/json"

# Metadata can be as large as the object (last-applied-configuration), so pages are sized in bytes.
_PAGE_BYTES = 2_000_000
_FIRST_PAGE, _LARGEST_PAGE = 50, 500

#: A precondition that makes an apply create a missing object, and conflict with an existing one.
CREATE_ONLY = {"resourceVersion": "1"}


@dataclass(frozen=True)
class Page:
    items: list[Object]
    version: str
    is_last: bool = True


def unchanged(obj: Object) -> Object:
    """Returns the precondition that the object was not changed or recreated since it was read."""
    return {name: obj["metadata"][name] for name in ("uid", "resourceVersion")}


def conditional(body: Object, precondition: Mapping[str, str]) -> Object:
    """Returns the body with the precondition in its metadata."""
    return body | {"metadata": {**body.get("metadata", {}), **precondition}}


# An API server takes seconds of CPU to validate a large CRD, and a chart brings dozens at once.
_CRD_TIMEOUT_FACTOR = 6


class Client:
    def __init__(
        self, kubeconfig: Kubeconfig, name: str, timeout: float = 10, connections: int = 16
    ) -> None:
        self.name = name
        self.kubeconfig = kubeconfig
        self.discovery = Discovery(name, lambda path: self._call("GET", path))
        self.timeout = timeout
        self.transport = Transport(kubeconfig, name, connections)
        self._before_write: Callable[[], None] = lambda: None

    def checking_writes(self, check: Callable[[], None]) -> Self:
        """Returns a client on the same connections that calls `check` before a write or delete."""
        checked = copy.copy(self)
        checked._before_write = check
        return checked

    def get(self, key: Key, timeout: float | None = None) -> Object | None:
        """Returns the object, or None if the server confirms that this object does not exist."""
        with suppress(errors.NotFound):
            return self._call("GET", path_of(key), key, timeout=timeout)
        return None

    def is_ready(self) -> bool:
        return self.transport.send("GET", "/readyz", self.timeout).status == 200

    def version(self, timeout: float | None = None) -> str:
        return str(self._call("GET", "/version", timeout=timeout)["gitVersion"])

    def api_versions(self) -> dict[str, list[str] | None]:
        """Returns the kinds of each API version. An API that is down has None."""
        found: dict[str, list[str] | None] = {}
        for path in ("/api", "/apis"):
            reply = self._call("GET", path, headers={"Accept": _ACCEPT_DISCOVERY})
            if "items" not in reply:
                return self.discovery.kinds_by_version()
            for group in reply["items"]:
                for each in group.get("versions") or ():
                    name = f"{group['metadata'].get('name', '')}/{each['version']}".lstrip("/")
                    types = (it.get("responseKind") for it in each.get("resources") or ())
                    kinds = [it["kind"] for it in types if it]
                    found[name] = None if each.get("freshness") == "Stale" else kinds
        return found

    def pages(
        self, scope: Scope, metadata_only: bool = True, may_be_large: bool = False
    ) -> Iterator[Page]:
        """Lists a scope, page by page.

        Only the selector's matchLabels are sent to the server. Callers must check matchExpressions.
        With `may_be_large`, the first page is short, as it is for metadata.
        """
        if selector := scope.namespace_selector:
            for each in [*self.list(Scope(scope.cluster, NAMESPACES, selector=selector))]:
                inner = replace(scope, namespace=each["metadata"]["name"], namespace_selector=None)
                yield from self.pages(inner, metadata_only, may_be_large)
            return
        query: Object = filters_of(scope) | {
            "limit": _FIRST_PAGE if metadata_only or may_be_large else _LARGEST_PAGE
        }
        headers = {"Accept": ACCEPT_METADATA.format("List")} if metadata_only else {}
        about = Key(scope.cluster, scope.gvr, scope.namespace, "")
        while True:
            data = self._send("GET", path_of(about), about, query=query, headers=headers)
            reply = self.decode(data)
            items = reply.get("items") or []
            is_last = not reply["metadata"].get("continue")
            yield Page(items, reply["metadata"].get("resourceVersion", ""), is_last)
            if is_last:
                return
            items_that_fit = _PAGE_BYTES * len(items) // len(data) if items else _LARGEST_PAGE
            query["limit"] = max(10, min(_LARGEST_PAGE, items_that_fit))
            query["continue"] = reply["metadata"]["continue"]

    def list(self, scope: Scope, metadata_only: bool = True) -> Iterator[Object]:
        return (item for page in self.pages(scope, metadata_only) for item in page.items)

    def list_from(self, first: Key, count: int) -> tuple[Sequence[Object], bool]:
        """Returns up to `count` current objects, starting at `first`, and whether the list ends.

        The API has no parameter for starting at a name. This builds a continue token like the one
        that a server offers after a list has expired. The token's format is not guaranteed, so
        callers need a fallback.
        """
        token = orjson.dumps({"v": "meta.k8s.io/v1", "rv": -1, "start": first.name})
        query = {"limit": count, "continue": urlsafe_b64encode(token).decode().rstrip("=")}
        about = replace(first, name="")
        reply = self._call("GET", path_of(about), about, query=query)
        # In a list of a built-in type, the items have no apiVersion or kind.
        head = {"apiVersion": reply["apiVersion"], "kind": reply["kind"].removesuffix("List")}
        items = [head | item for item in reply.get("items") or ()]
        return items, not reply["metadata"].get("continue")

    def search(
        self, scope: Scope, labels: str, as_table: bool, whole_objects: bool = False
    ) -> Iterator[Object]:
        """Yields the server's pages unchanged. `labels` uses kubectl's selector syntax.

        A table's row has its object's metadata or, with `whole_objects`, the object.
        """
        query = filters_of(scope) | {"labelSelector": labels, "limit": _LARGEST_PAGE}
        query |= {"includeObject": "Object"} if as_table and whole_objects else {}
        headers = {"Accept": _ACCEPT_TABLE} if as_table else {}
        about = Key(scope.cluster, scope.gvr, scope.namespace, "")
        while True:
            yield (page := self._call("GET", path_of(about), about, query=query, headers=headers))
            query["continue"] = page.get("metadata", {}).get("continue")
            if not query["continue"]:
                return

    def log(
        self, pod: Key, options: LogOptions, on_open: Callable[[Stream], None] = lambda _: None
    ) -> Iterator[Sequence[str]]:
        """`on_open` gets the stream, with which another thread can end the log."""
        request = HttpRequest.build("GET", f"{path_of(pod)}/log", options.query, {"Accept": "*/*"})
        stream = self.transport.stream(request, self.timeout)
        self.data_of(stream.response, pod)
        on_open(stream)
        return read_lines(stream, options, self.timeout)

    def current_version(self, scope: Scope) -> str:
        """Returns the current resourceVersion of the scope's type."""
        return next(self.pages(replace(scope, name="", selector=None, fields=""))).version

    def watch(self, scope: Scope, version: str, seconds: int, metadata_only: bool = True) -> Watch:
        request = watch_request(scope, version, seconds, metadata_only)
        # Nothing can interrupt a watch until it is open, so opening gets only the usual timeout.
        stream = self.transport.stream(request, self.timeout)
        stream.allow(seconds + self.timeout)
        return Watch(stream, scope.gvr)

    def apply(self, key: Key, body: Object, dry_run: bool = False) -> Object:
        return self._write("PATCH", key, body, dry_run, "apply-patch+yaml", force="true")

    def create(self, key: Key, body: Object, dry_run: bool = False) -> Object:
        return self._write("POST", Key(key.cluster, key.gvr, key.namespace, ""), body, dry_run)

    def update(self, key: Key, body: Object, dry_run: bool = False) -> Object:
        return self._write("PUT", key, body, dry_run)

    def dry_run_strictly(self, key: Key, body: Object, exists: bool) -> Object:
        """Dry-runs an update or a create that refuses unknown fields, as kubectl's does."""
        method, key = ("PUT", key) if exists else ("POST", replace(key, name=""))
        return self._write(method, key, body, dry_run=True, fieldValidation="Strict")

    def update_status(self, key: Key, body: Object, dry_run: bool = False) -> Object:
        return self._write("PUT", key, body, dry_run, subresource="/status")

    def update_approval(self, signing_request: Key, body: Object) -> Object:
        return self._write("PUT", signing_request, body, subresource="/approval")

    def resize(self, pod: Key, body: Object, dry_run: bool = False) -> Object:
        return self._write("PUT", pod, body, dry_run, subresource="/resize")

    def patch(self, key: Key, merge_patch: Object) -> Object:
        return self._write("PATCH", key, merge_patch, media="merge-patch+json")

    def patch_status(self, key: Key, merge_patch: Object) -> Object:
        return self._write(
            "PATCH", key, merge_patch, media="merge-patch+json", subresource="/status"
        )

    def request_token(
        self, service_account: Key, seconds: int, spec: Object | None = None
    ) -> Object:
        request = {"spec": {**(spec or {}), "expirationSeconds": seconds}}
        return dict(self._write("POST", service_account, request, subresource="/token")["status"])

    def bind(self, pod: Key, precondition: Mapping[str, str], node: str) -> None:
        binding = {"metadata": {"name": pod.name, **precondition}, "target": {"name": node}}
        self._write("POST", pod, binding, subresource="/binding")

    def delete(
        self,
        key: Key,
        precondition: Mapping[str, str],
        grace_seconds: int | None = None,
        propagation: str = "Background",
    ) -> None:
        # Always set the policy, because some kinds, such as Jobs, orphan their Pods by default.
        options: Object = {"preconditions": precondition, "propagationPolicy": propagation}
        if grace_seconds is not None:
            options["gracePeriodSeconds"] = grace_seconds
        with suppress(errors.NotFound):
            self._call("DELETE", path_of(key), key, body=options)

    def delete_if_present(self, key: Key) -> None:
        """Deletes the object in whatever state it is. Use this only for kubeferry's own set-up.

        A copy must go through `delete`, with a precondition from when the copy was examined.
        """
        if found := self.get(key):
            self.delete(key, {"uid": found["metadata"]["uid"]})

    def _write(
        self,
        method: str,
        key: Key,
        body: Object,
        dry_run: bool = False,
        media: str = "json",
        subresource: str = "",
        **query: str,
    ) -> Object:
        query |= {"fieldManager": FIELD_MANAGER, "dryRun": "All" if dry_run else ""}
        headers = {"Content-Type": f"application/{media}"}
        path = path_of(key) + subresource
        return self._call(method, path, key, query=query, headers=headers, body=body)

    def _call(self, method: str, path: str, about: Key | None = None, **options: Any) -> Object:
        return self.decode(self._send(method, path, about, **options))

    def decode(self, data: bytes) -> Object:
        with suppress(orjson.JSONDecodeError):
            if isinstance(reply := nesting.loads(data), dict):
                return reply
        raise errors.Unavailable(f"{self.name} does not answer as a Kubernetes API server does")

    def _send(
        self,
        method: str,
        path: str,
        about: Key | None,
        timeout: float | None = None,
        **options: Any,
    ) -> bytes:
        if method != "GET":
            self._before_write()
            if about and about.gvr.type == CRDS.type:
                timeout = _CRD_TIMEOUT_FACTOR * self.timeout
        response = self.transport.send(method, path, timeout or self.timeout, **options)
        return self.data_of(response, about)

    def data_of(self, response: HttpResponse, about: Key | None) -> bytes:
        """Returns the body of a success, and raises the error in any other response."""
        if 200 <= response.status < 300:
            return response.data
        name, resource = (about.name, about.gvr.resource) if about else ("", "")
        error = errors.from_reply(response.status, response.data, name, resource)
        if isinstance(error, errors.NotServed) and about:
            self.discovery.forget(about.gvr.api_version)
            raise errors.NotServed(f"{self.name} does not serve {about.gvr}")
        is_refusal = isinstance(error, errors.Unauthorized) or "system:anonymous" in str(error)
        if is_refusal and self.kubeconfig.server.lower().startswith("http://"):
            raise type(error)(
                f"{self.name} wants credentials, and those are never sent over http://; "
                "give the kubeconfig's server an https:// address"
            )
        if isinstance(error, errors.Unauthorized):
            raise errors.Unauthorized(f"{self.name} does not accept these credentials")
        error.args = (self.transport.mask(str(error)),)
        raise error
