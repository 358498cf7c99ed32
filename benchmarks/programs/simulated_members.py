"""A simulation of many API servers, each under a path of its own. PORT TYPE...

It stores whatever is applied, and answers gets, lists and watches. It checks nothing.
"""

import asyncio
import ssl
import sys
from collections import defaultdict
from itertools import count
from typing import Any

import orjson
from aiohttp import web

Object = dict[str, Any]

port, kinds = int(sys.argv[1]), {f"{kind.lower()}s": kind for kind in sys.argv[2:]}
versions = count(2)
#: Both by member and type.
stored: defaultdict[tuple[str, str], dict[str, Object]] = defaultdict(dict)
watchers: defaultdict[tuple[str, str], set[asyncio.Queue[Object]]] = defaultdict(set)
routes = web.RouteTableDef()
OBJECTS = "/{member}/api/v1/namespaces/{namespace}/{type}"


def answer(body: object, status: int = 200) -> web.Response:
    return web.Response(body=orjson.dumps(body), status=status, content_type="application/json")


def place(request: web.Request) -> tuple[str, str]:
    return request.match_info["member"], request.match_info["type"]


@routes.get("/{member}/version")
async def version(_: web.Request) -> web.Response:
    return answer({"gitVersion": "simulated"})


@routes.get("/{member}/api/v1/namespaces/kube-system")
async def identity(request: web.Request) -> web.Response:
    return answer({"metadata": {"uid": request.match_info["member"]}})


@routes.get("/{member}/api/v1")
async def discovery(_: web.Request) -> web.Response:
    common = {"namespaced": True, "verbs": ["list", "watch", "delete"]}
    return answer({"resources": [{"name": n, "kind": k, **common} for n, k in kinds.items()]})


@routes.get(OBJECTS + "/{name}")
async def read(request: web.Request) -> web.Response:
    name = request.match_info["name"]
    if found := stored[place(request)].get(name):
        return answer(found)
    details = {"name": name, "kind": request.match_info["type"]}
    return answer({"kind": "Status", "code": 404, "reason": "NotFound", "details": details}, 404)


@routes.patch(OBJECTS + "/{name}")
async def apply(request: web.Request) -> web.Response:
    obj, name = orjson.loads(await request.read()), request.match_info["name"]
    made = {"uid": name, "creationTimestamp": "2026-01-01T00:00:00Z"}
    obj["metadata"] |= made | {"resourceVersion": str(next(versions))}
    stored[place(request)][name] = obj
    for queue in watchers[place(request)]:
        queue.put_nowait({"type": "MODIFIED", "object": {"metadata": obj["metadata"]}})
    return answer(obj)


@routes.get(OBJECTS)
@routes.get("/{member}/api/v1/{type}")
async def list_or_watch(request: web.Request) -> web.StreamResponse:
    if "watch" not in request.query:
        head = {"apiVersion": "v1", "kind": f"{kinds[request.match_info['type']]}List"}
        metadata = {"resourceVersion": str(next(versions))}
        return answer(head | {"metadata": metadata, "items": [*stored[place(request)].values()]})
    queue: asyncio.Queue[Object] = asyncio.Queue()
    watchers[place(request)].add(queue)
    response = web.StreamResponse()
    await response.prepare(request)
    try:
        async with asyncio.timeout(int(request.query["timeoutSeconds"])):
            while True:
                await response.write(orjson.dumps(await queue.get()) + b"\n")
    except TimeoutError:
        bookmark = {"metadata": {"resourceVersion": str(next(versions))}}
        await response.write(orjson.dumps({"type": "BOOKMARK", "object": bookmark}) + b"\n")
        return response
    finally:
        watchers[place(request)].remove(queue)


tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("tls.crt", "tls.key")
app = web.Application()
app.add_routes(routes)
web.run_app(app, host="127.0.0.1", port=port, ssl_context=tls, backlog=4096, shutdown_timeout=0)
