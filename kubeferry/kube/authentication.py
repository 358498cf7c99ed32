"""Authenticates requests with a kubeconfig user's token, certificate and impersonation."""

import base64
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from kubeferry.core.documents import read_file
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import Object
from kubeferry.kube import tls
from kubeferry.kube.credentials import Credentials, CredentialsFailed, Renewing, header
from kubeferry.kube.errors import BadField
from kubeferry.kube.exec_plugin import shared_plugin
from kubeferry.kube.kubeconfig import Kubeconfig
from kubeferry.telemetry import watchdog

_TOKEN_SECONDS = 30
_PROVIDERS = ("oidc", "gcp")


class Authentication:
    """The constructor validates the fields, but reads no file and runs no plugin."""

    def __init__(self, kubeconfig: Kubeconfig, is_tls: bool) -> None:
        self.impersonation = tuple(_impersonation(kubeconfig.user))
        # As in kubectl, credentials are used only over TLS.
        user = kubeconfig.user if is_tls else {}
        self._fixed = fixed = Credentials(_authorization(user), tls.client_certificate(user))
        self._renewing: Renewing | None = None
        # As in kubectl, a plugin is not run for a user who has other credentials.
        if user.get("tokenFile"):
            self._renewing = Renewing("tokenFile", _TokenFile(Path(user["tokenFile"]), fixed))
        elif user.get("auth-provider"):
            self._renewing = Renewing("auth-provider", _auth_provider(user, fixed))
        elif user.get("exec") and fixed == Credentials():
            self._renewing = shared_plugin(kubeconfig)

    def credentials(self, timeout: float) -> Credentials:
        return self._renewing.get(timeout) if self._renewing else self._fixed

    def cached(self) -> Credentials | None:
        """Returns the credentials if no file has to be read and no plugin run for them."""
        return self._renewing.cached() if self._renewing else self._fixed

    def refused(self, credentials: Credentials) -> None:
        """Notes that the server refused these credentials, so that new ones are fetched."""
        if self._renewing:
            self._renewing.forget(credentials)


class _TokenFile:
    def __init__(self, path: Path, fixed: Credentials) -> None:
        self._path = path
        self._last = fixed

    def __call__(self, _attended: bool) -> Credentials:
        # A hanging read would fail every later request, so let the liveness probe restart the
        # process.
        watched = watchdog.expect_progress("reading tokenFile", is_local=True)
        # The last token is kept if the file is missing or empty, as it can be during a rotation.
        with watched, suppress(BadInput, UnicodeError):
            if token := read_file(self._path).decode().strip():
                self._last = replace(self._last, header=_bearer(token, "tokenFile"))
        if not self._last.header:
            raise BadField(f"tokenFile {self._path} is empty or cannot be read")
        return replace(self._last, expires=time.time() + _TOKEN_SECONDS)


def _auth_provider(user: Object, fixed: Credentials) -> Callable[[bool], Credentials]:
    # Copied, because the loader keeps its refreshed tokens in it.
    provider = deepcopy(user["auth-provider"])
    name = provider.get("name") if isinstance(provider, dict) else None
    if name not in _PROVIDERS:
        raise BadField(f"auth-provider {name!r} is not supported; use an exec plugin")
    document = Kubeconfig({"server": ""}, {"auth-provider": provider}).document()

    def fetch(_attended: bool) -> Credentials:
        # Imported here, because the package is large and nothing else in a client needs it.
        from kubernetes.client.configuration import Configuration
        from kubernetes.config.kube_config import KubeConfigLoader

        configuration = Configuration()
        try:
            KubeConfigLoader(document).load_and_set(configuration)  # type: ignore[no-untyped-call]
            value = configuration.api_key["BearerToken"]
        except Exception as error:
            # The error's text is left out, because it may quote a token.
            cause = type(error).__name__
            raise CredentialsFailed(f"auth-provider {name} gave no token ({cause})") from None
        line = header("Authorization", value, "auth-provider")
        return Credentials(line, fixed.certificate, time.time() + _TOKEN_SECONDS)

    return fetch


def _bearer(token: object, field: str) -> bytes:
    return header("Authorization", f"Bearer {str(token).strip()}", field)


def _authorization(user: Object) -> bytes:
    if user.get("token"):
        return _bearer(user["token"], "token")
    if user.get("username"):
        pair = base64.b64encode(f"{user['username']}:{user.get('password', '')}".encode())
        return b"Authorization: Basic " + pair
    return b""


def _impersonation(user: Object) -> Iterator[bytes]:
    for field in ("as-uid", "as-groups", "as-user-extra"):
        if user.get(field) and not user.get("as"):
            raise BadField(f"{field} needs `as`, the user to act as")
    for field, name in (("as", "Impersonate-User"), ("as-uid", "Impersonate-Uid")):
        if user.get(field):
            yield header(name, user[field], field)
    yield from _repeated("Impersonate-Group", user.get("as-groups"), "as-groups")
    extra = user.get("as-user-extra") or {}
    if not isinstance(extra, dict):
        raise BadField("as-user-extra must map names to lists")
    for key, values in extra.items():
        yield from _repeated(f"Impersonate-Extra-{quote(str(key), '')}", values, "as-user-extra")


def _repeated(name: str, values: object, field: str) -> list[bytes]:
    if not isinstance(values, list | None):
        raise BadField(f"{field} has a single value where a list belongs")
    return [header(name, value, field) for value in values or ()]
