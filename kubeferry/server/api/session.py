"""Logging in and out, and what the page needs to know before its first view."""

from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from typing import Literal
from urllib.parse import urlsplit

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from kubeferry.apis.settings import Settings
from kubeferry.core.addresses import is_loopback
from kubeferry.core.errors import BadInput
from kubeferry.fleet.views.replies.base import Reply
from kubeferry.server.callers import current_caller
from kubeferry.server.client import API
from kubeferry.server.cookies import SealedCookie
from kubeferry.server.errors import NotLoggedIn
from kubeferry.server.reviews import User


class Session(Reply):
    #: Empty if nobody is logged in.
    user: str
    mode: Literal["serve", "ui"]
    oidc: bool
    #: Empty if it is not known.
    flower_url: str
    version: str


class Login(BaseModel):
    token: str


def session_router(
    settings: Settings, cookie: SealedCookie, log_in: Callable[[Response, str], User] | None
) -> APIRouter:
    """`ui` has no `log_in`, because it only ever acts as the user who started it."""
    router = APIRouter(prefix=API)
    is_local = not log_in or is_loopback(urlsplit(settings.own_server_url).hostname or "")
    flower_url = settings.flower_url or (f"http://{settings.flower_address}" if is_local else "")
    release = version("kubeferry")

    def session_of(user: str) -> Session:
        return Session(
            user=user,
            mode="serve" if log_in else "ui",
            oidc=bool(log_in and settings.oidc_issuer_url),
            flower_url=flower_url if user else "",
            version=release,
        )

    @router.get("/session")
    def get_session(request: Request) -> Session:
        with suppress(NotLoggedIn):
            return session_of(current_caller(request).name)
        return session_of("")

    @router.post("/session")
    def log_in_with_token(login: Login, response: Response) -> Session:
        if not log_in:
            raise BadInput("to log in, open the URL that `kubeferry ui` printed")
        return session_of(log_in(response, login.token.strip()).name)

    @router.delete("/session")
    def log_out(response: Response) -> Session:
        cookie.clear(response)
        return session_of("")

    return router
