"""Logs a browser in at an OIDC provider, by the authorization code flow with PKCE."""

import logging
import re
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any
from urllib.parse import urlencode, urlsplit

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import BaseApp, FrameworkIntegration, OAuth2Mixin, OpenIDMixin
from authlib.integrations.requests_client import OAuth2Session
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse
from joserfc.errors import JoseError
from starlette.datastructures import URL

from kubeferry.apis.settings import Settings
from kubeferry.core.addresses import is_safe_for_credentials
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.keys import Object
from kubeferry.server.answers import Answers
from kubeferry.server.claims import user_of
from kubeferry.server.cookies import SealedCookie
from kubeferry.server.keys import Keys
from kubeferry.server.reviews import User

log = logging.getLogger(__name__)

_CALLBACK = "/auth/callback"
_LOGIN_SECONDS = 600
_DISCOVERY_SECONDS = 300
_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri")
# Browsers read `//host` and `/\host` as another site, and skip tabs and line breaks first.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]{0,2000}")


class ProviderFailed(KubeferryError):
    pass


class _Session(OAuth2Session):
    def request(self, *arguments: Any, **options: Any) -> requests.Response:
        # Otherwise REQUESTS_CA_BUNDLE would override the session's CA.
        options["verify"] = self.verify
        return super().request(*arguments, **options)


class _Client(OAuth2Mixin, OpenIDMixin, BaseApp[Any]):
    client_cls = _Session


class Provider:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._redirect_uri = settings.own_server_url + _CALLBACK
        self._discovered = Answers(self._discover, capacity=1)

    def begin(self) -> Object:
        """Returns the `url` to send the browser to, and the secrets that `finish` needs."""
        with _explained():
            return dict(self._client().create_authorization_url(self._redirect_uri))

    def finish(self, code: str, begun: Object) -> Mapping[str, object]:
        """Redeems the code, and returns the claims of the verified ID token."""
        with _explained():
            client = self._client()
            token = client.fetch_access_token(
                self._redirect_uri, code=code, code_verifier=begun["code_verifier"]
            )
            claims: Mapping[str, object] | None = client.parse_id_token(token, begun["nonce"])
        if claims is None:
            raise ProviderFailed("the provider sent no ID token")
        return claims

    def _client(self) -> _Client:
        """Each login has a new client, which reads the provider's current keys."""
        settings = self._settings
        scopes = dict.fromkeys(["openid", *settings.oidc_scopes.replace(",", " ").split()])
        client = _Client(
            FrameworkIntegration("oidc"),
            client_id=settings.oidc_client_id,
            client_secret=settings.oidc_client_secret or None,
            client_kwargs={
                "scope": " ".join(scopes),
                "code_challenge_method": "S256",
                "verify": settings.oidc_ca_file or True,
                "default_timeout": settings.request_timeout_seconds,
            },
        )
        metadata = self._discovered.get(settings.oidc_issuer_url, _DISCOVERY_SECONDS)
        client.server_metadata.update(metadata)
        return client

    def _discover(self, issuer: str) -> Object:
        reply = requests.get(
            f"{issuer.rstrip('/')}/.well-known/openid-configuration",
            timeout=self._settings.request_timeout_seconds,
            verify=self._settings.oidc_ca_file or True,
            allow_redirects=False,
        )
        reply.raise_for_status()
        metadata = dict(reply.json())
        if metadata.get("issuer") != issuer:
            named = metadata.get("issuer")
            raise ProviderFailed(f"the provider calls itself {named!r}; see --oidc-issuer-url")
        for name in _ENDPOINTS:
            if not is_safe_for_credentials(str(metadata.get(name))):
                raise ProviderFailed(f"the provider's {name} is not an https:// URL")
        return metadata


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (AuthlibBaseError, JoseError, OSError, ValueError, TypeError) as error:
        raise ProviderFailed(str(error)) from None


def own_path(wanted: str) -> str:
    return wanted if _OWN_PATH.fullmatch(wanted) else "/"


def oidc_router(
    settings: Settings, keys: Keys, log_in: Callable[[Response, User], None]
) -> APIRouter:
    router = APIRouter(include_in_schema=False)
    provider, url = Provider(settings), settings.own_server_url
    # Lax, because the provider sends the browser back from another site.
    pending = SealedCookie(keys, url, "login", _LOGIN_SECONDS, "lax")

    @router.get("/auth/login")
    def begin(request: Request, wanted: Annotated[str, Query(alias="next")] = "/") -> Response:
        # The cookie must be set for the host that the provider returns to: 127.0.0.1 or localhost.
        if url.startswith("http://") and request.url.hostname != urlsplit(url).hostname:
            return RedirectResponse(f"{url}/auth/login?{urlencode({'next': wanted})}", 303)
        try:
            begun = provider.begin()
        except ProviderFailed as error:
            return _failure("provider", own_path(wanted), error)
        response = RedirectResponse(begun.pop("url"), 303)
        pending.write(response, begun | {"next": own_path(wanted)})
        return response

    @router.get(_CALLBACK)
    def finish(request: Request, state: str = "", code: str = "", error: str = "") -> Response:
        begun = pending.read(request)
        if not (begun and secrets.compare_digest(state.encode(), begun["state"].encode())):
            return _failure("expired", begun["next"] if begun else "/")
        response: Response = RedirectResponse(begun["next"], 303)
        try:
            if error == "access_denied":
                response = _failure("denied", begun["next"])
            elif error or not code:
                raise ProviderFailed(f"the provider sent no code, but the error {error[:100]!r}")
            else:
                log_in(response, user_of(provider.finish(code, begun), settings))
        except ProviderFailed as failure:
            response = _failure("provider", begun["next"], failure)
        except BadInput as failure:
            response = _failure("claims", begun["next"], failure)
        pending.clear(response)
        return response

    return router


def _failure(code: str, wanted: str, cause: Exception | None = None) -> Response:
    """The URL has only a code, so that a link cannot make the page show its author's text."""
    if cause:
        log.warning("an OIDC login failed: %s", " ".join(str(cause).split()))
    return RedirectResponse(URL(wanted).include_query_params(loginError=code), 303)
