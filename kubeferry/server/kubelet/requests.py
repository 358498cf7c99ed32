"""Translates a request to a kubelet into a request to an API server.

Nothing is passed on as it came. Each name, parameter and header is validated, and encoded again.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self
from urllib.parse import parse_qsl, urlencode

from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import DNS_LABEL, DNS_NAME, Key
from kubeferry.kube.paths import path_of
from kubeferry.kube.request import HttpRequest


class Refused(KubeferryError):
    """Its text is for the caller."""

    def __init__(self, message: str, status: int = 400) -> None:
        # Of a refused log, kubectl shows the text only if the status is 400, 403 or 500.
        super().__init__(message)
        self.status = status


_FLAG, _NUMBER, _ANY = "1|0|true|false", "[0-9]{1,19}", "(?s).*"
_STREAMS = {
    "input": ("stdin", _FLAG),
    "output": ("stdout", _FLAG),
    "error": ("stderr", _FLAG),
    "tty": ("tty", _FLAG),
}
_LOG_OPTIONS = {
    "follow": _FLAG,
    "previous": _FLAG,
    "timestamps": _FLAG,
    "sinceSeconds": _NUMBER,
    "sinceTime": "[-+:.0-9TZ]{20,40}",
    "tailLines": _NUMBER,
    "limitBytes": _NUMBER,
    "stream": "All|Stdout|Stderr",
}


@dataclass(frozen=True)
class Operation:
    #: The Pod's subresource at an API server.
    subresource: str
    #: By its name at a kubelet: a parameter's name at an API server, and a pattern of its values.
    parameters: Mapping[str, tuple[str, str]]
    has_container: bool = True
    is_upgrade: bool = True


_OPERATIONS = {
    "containerLogs": Operation(
        "log", {name: (name, pattern) for name, pattern in _LOG_OPTIONS.items()}, is_upgrade=False
    ),
    "exec": Operation("exec", _STREAMS | {"command": ("command", _ANY)}),
    "attach": Operation("attach", _STREAMS),
    "portForward": Operation(
        "portforward", {"port": ("ports", "[0-9]{1,5}(,[0-9]{1,5})*")}, has_container=False
    ),
}
_PATH = re.compile(
    rf"/(?P<operation>\w+)/(?P<namespace>{DNS_LABEL})/(?P<pod>{DNS_NAME})"
    rf"(/(?P<container>{DNS_LABEL}))?"
)
_PROTOCOLS = ("spdy/3.1", "websocket")
_UPGRADE_HEADERS = (
    "upgrade",
    "x-stream-protocol-version",
    "sec-websocket-key",
    "sec-websocket-version",
    "sec-websocket-protocol",
)


@dataclass(frozen=True)
class KubeletRequest:
    method: str
    operation: Operation
    namespace: str
    pod: str
    #: Empty for a port-forward.
    container: str
    #: Under the names that an API server knows.
    query: list[tuple[str, str]]
    #: Only those that are passed on.
    headers: Mapping[str, str]

    @classmethod
    def parse(cls, method: str, target: str, headers: Iterable[tuple[str, str]]) -> Self:
        """The headers' names must be in lower case."""
        path, _, query = target.partition("?")
        match = _PATH.fullmatch(path)
        operation = _OPERATIONS.get(match["operation"]) if match else None
        if not match or not operation or bool(match["container"]) != operation.has_container:
            raise Refused("a virtual Node serves only logs, exec, attach and port-forward", 404)
        if method not in (("GET", "POST") if operation.is_upgrade else ("GET",)):
            raise Refused("this method is not allowed here", 405)
        return cls(
            method,
            operation,
            match["namespace"],
            match["pod"],
            match["container"] or "",
            _translate_query(operation, query),
            _upgrade_headers(headers) if operation.is_upgrade else {"connection": "close"},
        )

    def for_copy(self, copy: Key) -> HttpRequest:
        """Returns the request for the API server that has the copy."""
        container = [("container", self.container)] if self.container else []
        query = urlencode([*container, *self.query], errors="surrogateescape")
        target = f"{path_of(copy)}/{self.operation.subresource}?{query}"
        headers = {"user-agent": "kubeferry", "accept": "*/*", **self.headers}
        return HttpRequest(self.method, target, headers, None)


def _translate_query(operation: Operation, query: str) -> list[tuple[str, str]]:
    """Drops unknown parameters, as a kubelet does."""
    translated = []
    # A command's arguments can be empty, and need not be UTF-8.
    for name, value in parse_qsl(query, keep_blank_values=True, errors="surrogateescape"):
        if name in operation.parameters:
            new_name, pattern = operation.parameters[name]
            if not re.fullmatch(pattern, value):
                raise Refused(f"the parameter {name} has an invalid value")
            translated.append((new_name, value))
    return translated


def _upgrade_headers(headers: Iterable[tuple[str, str]]) -> dict[str, str]:
    kept = {"connection": "Upgrade"}
    for name, value in headers:
        if name in _UPGRADE_HEADERS:
            if not re.fullmatch("[ -~]*", value):
                raise Refused(f"the header {name} has an invalid value")
            kept[name] = f"{kept[name]}, {value}" if name in kept else value
    if kept.get("upgrade", "").lower() not in _PROTOCOLS:
        raise Refused("this request needs an upgrade to SPDY/3.1 or WebSocket")
    return kept
