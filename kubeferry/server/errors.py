"""The API's errors as statuses and bodies, in both directions. Commands import this too."""

from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.keys import Object
from kubeferry.kube import errors as kube
from kubeferry.telemetry.redaction import mask


class NotLoggedIn(kube.Unauthorized):
    """The caller's own credentials are missing or refused, and not the server's."""


class TooLarge(BadInput):
    reason = "TooLarge"


class TooManyRequests(KubeferryError):
    reason = "TooManyRequests"


# The first match counts.
_STATUSES: dict[type[KubeferryError], int] = {
    NotLoggedIn: 401,
    TooLarge: 413,
    TooManyRequests: 429,
    BadInput: 400,
    kube.Invalid: 400,
    kube.Forbidden: 403,
    kube.NotFound: 404,
    kube.Conflict: 409,
    kube.KubeError: 502,
}
_ERRORS = {status: kind for kind, status in reversed(_STATUSES.items())}


def status_of(error: KubeferryError) -> int:
    if error.unreachable == "the hub":
        return 503
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)


def body_of(error: KubeferryError) -> Object:
    return {"reason": error.reason, "message": mask(str(error))}


def error_of(status: int, body: Object) -> KubeferryError:
    message = str(body.get("message") or f"kubeferry's server answered {status}")
    error = _ERRORS.get(status, KubeferryError)(message)
    error.reason = str(body.get("reason") or error.reason)
    return error
