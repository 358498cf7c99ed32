"""Turns the API server's replies into the few errors that callers tell apart."""

import re

import orjson

from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.keys import Object


class KubeError(KubeferryError):
    reason = "APIError"


class Unreachable(KubeError):
    """No response arrived. A write may or may not have been applied."""

    reason = "Unreachable"


class AgentNotConnected(Unreachable):
    """The request was not sent, because the cluster's agent has no connection to the hub."""


class Unavailable(KubeError):
    """The server is throttling or failing."""

    reason = "Unavailable"


class Throttled(Unavailable):
    """A 429. The server has not executed the request."""

    #: The seconds that the server asked us to wait, or 0.
    retry_after = 0


class BadField(Exception):
    """Its text names a kubeconfig's field and says what is wrong. It never quotes the value."""


class UnusableKubeconfig(BadInput):
    reason = "BadCredentials"


class Unauthorized(KubeError):
    reason = "Unauthorized"


class Forbidden(KubeError):
    reason = "Forbidden"


class NamespaceTerminating(Forbidden):
    reason = "NamespaceTerminating"


class NotFound(KubeError):
    """A 404 that names the requested object. No other 404 proves that the object is absent."""

    reason = "NotFound"


class NamespaceNotFound(KubeError):
    reason = "NamespaceNotFound"


class NotServed(KubeError):
    reason = "TypeNotServed"


class Conflict(KubeError):
    """A precondition failed: the object already exists, has changed, or was recreated."""

    reason = "Conflict"


class Expired(KubeError):
    """The resourceVersion to list or watch from is too old."""

    reason = "Expired"


class Invalid(KubeError):
    reason = "Invalid"
    retryable = False

    def __init__(self, message: str, fields: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.fields = fields


class Immutable(Invalid):
    reason = "Immutable"


class DuplicateItems(Invalid):
    """Two items of a list have the same key. Create and update accept that, but apply does not."""


class UnknownFields(Invalid):
    """Some fields are not in the schema. Apply refuses these, where create drops them."""


# The API has no code for immutability, only these wordings.
_IMMUTABLE = re.compile(
    r"immutable|may not change|cannot change|may not be changed|updates to .* are forbidden",
    re.IGNORECASE,
)
_BY_CODE: dict[int, type[KubeError]] = {
    400: Invalid,
    401: Unauthorized,
    403: Forbidden,
    409: Conflict,
    410: Expired,
    413: Invalid,
}


def from_reply(code: int, body: bytes, name: str, resource: str, retry_after: int = 0) -> KubeError:
    try:
        status = orjson.loads(body)
    except orjson.JSONDecodeError:
        status = None
    if not isinstance(status, dict) or status.get("kind") != "Status":
        status = {}
    error = from_status(status | {"code": code}, name, resource)
    if isinstance(error, Throttled) and retry_after:
        error.retry_after = retry_after
    return error


def from_status(status: Object, name: str, resource: str) -> KubeError:
    """Returns the error for a Status, given the name and resource that were requested."""
    code = status.get("code", 500)
    message = status.get("message") or f"the server answered {code}"
    details = status.get("details") or {}
    causes = details.get("causes") or []
    if code == 404:
        if name and (details.get("name"), details.get("kind")) == (name, resource):
            return NotFound(message)
        if details.get("kind") == "namespaces" and details.get("name"):
            return NamespaceNotFound(message)
        if (details.get("kind"), resource) == ("pods", "serviceaccounts"):
            # The Pod that a token was requested for has been deleted.
            return Conflict(message)
        return NotServed(f"{resource or 'this API'} is not served")
    if code == 429:
        throttled = Throttled(status.get("message") or "the server has too many requests (429)")
        throttled.retry_after = details.get("retryAfterSeconds") or 0
        return throttled
    if code == 422:
        return _invalid(message, causes)
    if any(cause.get("reason") == "NamespaceTerminating" for cause in causes):
        return NamespaceTerminating(message)
    if "failed to create typed patch object" in message:
        if "field not declared in schema" in message:
            return UnknownFields(message)
        return (DuplicateItems if "duplicate entries" in message else Invalid)(message)
    return _BY_CODE.get(code, Unavailable)(message)


def _invalid(message: str, causes: list[Object]) -> KubeError:
    if any(cause.get("field") == "metadata.uid" for cause in causes):
        return Conflict(message)
    # Search only after the last colon of a cause. The text before it may quote the user's value.
    immutable = [
        cause.get("field", "")
        for cause in causes
        if _IMMUTABLE.search(cause.get("message", "").split("\n")[0].rpartition(": ")[2])
    ]
    if immutable:
        fields = tuple(dict.fromkeys(immutable))
        return Immutable(f"{', '.join(fields)} cannot be changed in place", fields)
    return Invalid(message, tuple(cause["field"] for cause in causes if cause.get("field")))
