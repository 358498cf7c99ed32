"""Caches credentials that expire. One thread renews them on behalf of all callers."""

import math
import re
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field

from kubeferry.kube.errors import BadField

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")


class CredentialsFailed(Exception):
    """Fetching credentials failed. The message names the plugin or provider."""


@dataclass(frozen=True, repr=False)
class Credentials:
    #: The whole Authorization header, or empty.
    header: bytes = b""
    #: A client certificate and its key.
    certificate: tuple[bytes, bytes] | None = None
    expires: float = field(default=math.inf, compare=False)


def header(name: str, value: object, origin: str) -> bytes:
    """Returns a header line for libcurl. Raises if the value could start another header."""
    if not isinstance(value, str) or _CONTROL_CHARACTER.search(value):
        raise BadField(f"{origin} must be text on one line")
    # libcurl drops a header with nothing after its colon. A semicolon asks for an empty one.
    return (f"{name}: {value}" if value.strip() else f"{name};").encode()


class Renewing:
    """Caches what `fetch` returns until it expires. Failures are not cached.

    `fetch` runs in a thread of its own, so each caller waits only until its own deadline, and a
    slow result still serves the next caller. The exception is a command at a terminal, where a
    person may be logging in: if `may_prompt` is set, that calls `fetch(True)` with no deadline.
    """

    def __init__(
        self, name: str, fetch: Callable[[bool], Credentials], may_prompt: bool = False
    ) -> None:
        self._name = name
        self._fetch = fetch
        self._may_prompt = may_prompt
        self._lock = threading.Lock()
        self._current: Credentials | None = None
        self._fetching: Future[Credentials] | None = None

    def get(self, timeout: float) -> Credentials:
        with self._lock:
            if current := self.cached():
                return current
            is_first = self._fetching is None
            outcome = self._fetching = self._fetching or Future()
        if is_first and self._may_prompt and _is_attended():
            self._renew(outcome, attended=True)
        elif is_first:
            threading.Thread(target=self._renew, args=(outcome, False), daemon=True).start()
        try:
            return outcome.result(timeout)
        except TimeoutError:
            raise CredentialsFailed(f"{self._name} gave no answer in time") from None

    def cached(self) -> Credentials | None:
        current = self._current
        return current if current and time.time() < current.expires else None

    def forget(self, credentials: Credentials) -> None:
        with self._lock:
            if self._current is credentials:
                self._current = None

    def _renew(self, outcome: Future[Credentials], attended: bool) -> None:
        try:
            credentials = self._fetch(attended)
        except BaseException as error:
            self._finish(None)
            outcome.set_exception(error)
        else:
            self._finish(credentials)
            outcome.set_result(credentials)

    def _finish(self, credentials: Credentials | None) -> None:
        with self._lock:
            self._current, self._fetching = credentials, None


def _is_attended() -> bool:
    is_main_thread = threading.current_thread() is threading.main_thread()
    return is_main_thread and sys.stdin is not None and sys.stdin.isatty()
