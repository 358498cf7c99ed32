"""One simulated API server, and the Deployment controller that it can play."""

import asyncio
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import cast

import orjson
from aiohttp import web

from benchmarks.simulation.discovery import DOCUMENTS, TYPES
from benchmarks.simulation.storage import Refused, Storage, Stored, merged
from kubeferry.core.keys import Object

#: Requests with this token are a scenario's own, and are not counted.
USER = "user"
#: A Deployment with this image never finishes its rollout.
STUCK_IMAGE = "stuck-image"
_VERBS = {"POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}


def answer(body: bytes | object, status: int = 200) -> web.Response:
    data = body if isinstance(body, bytes) else orjson.dumps(body)
    return web.Response(body=data, status=status, content_type="application/json")


class Member:
    def __init__(self) -> None:
        #: By "VERB RESOURCE".
        self.requests: Counter[str] = Counter()
        #: How long after a write a Deployment reports that it has rolled out. None: never.
        self.rollout_seconds: float | None = None
        self._storage: dict[str, Storage] = {}
        self.storage("namespaces").write("kube-system", {"metadata": {}})

    def storage(self, resource: str) -> Storage:
        if resource not in TYPES:
            raise Refused(404, "NotFound")
        if resource not in self._storage:
            self._storage[resource] = Storage(resource)
        return self._storage[resource]

    async def serve(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.path in DOCUMENTS:
            self._count(request, "get", "discovery")
            return answer(DOCUMENTS[request.path])
        try:
            return await self._serve_objects(request)
        except Refused as refusal:
            return answer(refusal.status, cast(int, refusal.status["code"]))

    async def _serve_objects(self, request: web.BaseRequest) -> web.StreamResponse:
        parts, prefix = request.path.split("/")[3 if request.path.startswith("/api/") else 4 :], ""
        if len(parts) > 2 and parts[0] == "namespaces":
            prefix, parts = f"{parts[1]}/", parts[2:]
        resource, name, subresource = (*parts, "", "", "")[:3]
        reading = "get" if name else "watch" if "watch" in request.query else "list"
        verb, storage = _VERBS.get(request.method, reading), self.storage(resource)
        self._count(request, verb, resource)
        if verb == "get":
            return answer(storage.find(prefix + name).whole)
        if verb == "list":
            return answer(_page(storage, request, _matcher(request, prefix)))
        if verb == "watch":
            return await _watch(storage, request, _matcher(request, prefix))
        body = orjson.loads(await request.read() or b"{}")
        path = prefix + (name or body["metadata"]["name"])
        if verb == "delete":
            return answer(storage.delete(path, body.get("preconditions") or {}))
        if verb == "create" and path in storage.objects:
            raise Refused(409, "AlreadyExists")
        if "merge-patch" in request.content_type:
            body = merged(storage.read(path), body)
        written = storage.write(path, body, subresource == "status", "dryRun" in request.query)
        if resource == "deployments" and not subresource and self.rollout_seconds is not None:
            generation = orjson.loads(written)["metadata"]["generation"]
            asyncio.get_running_loop().call_later(
                self.rollout_seconds, _finish_rollout, storage, path, generation
            )
        return answer(written)

    def _count(self, request: web.BaseRequest, verb: str, resource: str) -> None:
        if request.headers.get("Authorization") != f"Bearer {USER}":
            self.requests[f"{verb} {resource}"] += 1


def _finish_rollout(storage: Storage, path: str, generation: int) -> None:
    with suppress(Refused):
        live = storage.read(path)
        counters = ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas")
        status: Object = dict.fromkeys(counters, live["spec"].get("replicas", 1))
        status["observedGeneration"] = generation
        status["conditions"] = [
            {"type": "Available", "status": "True", "reason": "MinimumReplicasAvailable"},
            {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
        ]
        if live["metadata"]["generation"] == generation and STUCK_IMAGE not in str(live["spec"]):
            storage.write(path, live | {"status": status}, only_status=True)


def _matcher(request: web.BaseRequest, prefix: str) -> Callable[[Stored], bool]:
    """Knows selectors of the forms LABEL=VALUE and metadata.name=NAME."""
    labels = set(filter(None, request.query.get("labelSelector", "").split(",")))
    name = request.query.get("fieldSelector", "").partition("metadata.name=")[2]
    return lambda each: (
        each.path.startswith(prefix)
        and labels <= each.labels
        and name in ("", each.path.rpartition("/")[2])
    )


def _form(request: web.BaseRequest, stored: Stored) -> bytes:
    return stored.metadata if "PartialObject" in request.headers["Accept"] else stored.whole


def _page(storage: Storage, request: web.BaseRequest, matches: Callable[[Stored], bool]) -> Object:
    """As in a real continue token, `start` is relative to the namespace that is listed."""
    token, limit = request.query.get("continue"), int(request.query.get("limit", 1 << 30))
    start = orjson.loads(urlsafe_b64decode(token + "=="))["start"] if token else ""
    is_namespaced = "/namespaces/" in request.path
    found = {
        path.rpartition("/")[2] if is_namespaced else path: each
        for path, each in storage.objects.items()
        if matches(each)
    }
    names = sorted(name for name in found if name >= start)
    metadata = {"resourceVersion": str(storage.version)}
    if names[limit:]:
        metadata["continue"] = urlsafe_b64encode(orjson.dumps({"start": names[limit]})).decode()
    items = [orjson.Fragment(_form(request, found[name])) for name in names[:limit]]
    head = {"apiVersion": storage.api_version, "kind": f"{storage.kind}List"}
    return head | {"metadata": metadata, "items": items}


async def _watch(
    storage: Storage, request: web.BaseRequest, matches: Callable[[Stored], bool]
) -> web.StreamResponse:
    queue: asyncio.Queue[tuple[str, Stored]] = asyncio.Queue()
    for event in storage.since(int(request.query.get("resourceVersion", storage.version))):
        queue.put_nowait(event)
    storage.watchers.add(queue)
    response = web.StreamResponse()
    try:
        with suppress(ConnectionError):
            await response.prepare(request)
            with suppress(TimeoutError):
                async with asyncio.timeout(int(request.query["timeoutSeconds"])):
                    while True:
                        kind, stored = await queue.get()
                        if matches(stored):
                            await response.write(_line(kind, _form(request, stored)))
            if queue.empty():
                bookmark = {"metadata": {"resourceVersion": str(storage.version)}}
                await response.write(_line("BOOKMARK", orjson.dumps(bookmark)))
        return response
    finally:
        storage.watchers.remove(queue)


def _line(kind: str, obj: bytes) -> bytes:
    return b'{"type":"%s","object":%s}\n' % (kind.encode(), obj)
