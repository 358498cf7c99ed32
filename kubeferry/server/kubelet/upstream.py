"""Opens a stream at the API server of the cluster that runs a Pod."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import orjson

from kubeferry.kube.client import Client
from kubeferry.kube.raw import RawStream
from kubeferry.kube.request import HttpRequest
from kubeferry.server.kubelet.requests import Refused

#: An agent carries a limited number of connections, and the workers must get theirs.
MOST_THROUGH_AN_AGENT = 256
# A container runtime can take a while to start a command.
_OPEN_SECONDS = 30

_agent_slots: dict[str, threading.Semaphore] = {}


@contextmanager
def open_stream(client: Client, request: HttpRequest, expected_status: int) -> Iterator[RawStream]:
    timeout = max(client.timeout, _OPEN_SECONDS)
    with _slot(client), closing(client.transport.open_raw(request, timeout)) as stream:
        if stream.status != expected_status:
            status = 400 if stream.status in (400, 404) else 500
            raise Refused(client.transport.mask(_message(stream)), status)
        yield stream


@contextmanager
def _slot(client: Client) -> Iterator[None]:
    if not client.kubeconfig.tunnel:
        yield
        return
    slots = _agent_slots.setdefault(client.name, threading.Semaphore(MOST_THROUGH_AN_AGENT))
    if not slots.acquire(blocking=False):
        raise Refused("the cluster that runs the Pod has too many streams open; try again", 500)
    try:
        yield
    finally:
        slots.release()


def _message(stream: RawStream) -> str:
    """An API server answers with a Status, or passes on its kubelet's plain text."""
    with suppress(ValueError, LookupError, TypeError):
        return str(orjson.loads(stream.body)["message"])
    text = stream.body.decode(errors="replace").strip()
    return text or f"the cluster that runs the Pod answered {stream.status}"
