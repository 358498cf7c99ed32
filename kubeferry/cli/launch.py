"""How each of the four processes is started."""

import ipaddress
import os
import socket
import sys
from contextlib import suppress
from typing import NoReturn

from kubeferry.api.errors import BadInput
from kubeferry.api.settings import Settings
from kubeferry.kube.kubeconfig import Kubeconfig

_MODULES = {
    "watch": ("scheduler", "watch"),
    "worker": ("workers",),
    "beat": ("scheduler", "beat"),
    "flower": ("workers.dashboard",),
}
PROCESSES = tuple(_MODULES)


def command_line(process: str) -> list[str]:
    # -P: a folder called `workers` in the current directory must not be taken for ours.
    return [sys.executable, "-P", "-m", *_MODULES[process]]


def environment(settings: Settings) -> dict[str, str]:
    return os.environ | settings.to_environment()


def check(process: str, settings: Settings) -> None:
    """Refuse now what no retry would mend."""
    if process in ("watch", "worker"):
        Kubeconfig.find(settings.kubeconfig, settings.context)
    if process == "flower":
        _check_flower(settings)


def become(process: str, settings: Settings) -> NoReturn:
    check(process, settings)
    os.execve(sys.executable, command_line(process), environment(settings))


def _check_flower(settings: Settings) -> None:
    host, port = settings.flower_listens_on
    is_loopback = host == "localhost"
    with suppress(ValueError):
        is_loopback = ipaddress.ip_address(host).is_loopback
    if not (is_loopback or settings.flower_basic_auth):
        raise BadInput(
            f"Flower can enqueue tasks, so on {host} it needs KUBEFERRY_FLOWER_BASIC_AUTH"
        )
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise BadInput(
            f"Flower cannot listen on {settings.flower_address} ({os.strerror(error.errno or 0)}); "
            "choose another with --flower-address"
        ) from None
