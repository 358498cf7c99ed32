"""How each of the five processes is started."""

import os
import socket
import sys
from typing import NoReturn

from kubeferry.apis.settings import Settings
from kubeferry.core.addresses import is_loopback, split_address
from kubeferry.core.errors import BadInput
from kubeferry.kube.kubeconfig import Kubeconfig
from kubeferry.server import listening

_MODULES = {
    "watch": ("scheduler", "watch"),
    "worker": ("workers",),
    "beat": ("scheduler", "beat"),
    "flower": ("workers.flower",),
    "serve": ("kubeferry.server",),
}
PROCESSES = tuple(_MODULES)
#: Flower has a health check and metrics of its own, on its own address.
MONITORED = ("watch", "worker", "beat", "serve")

# Flower's default columns hide a task's result, and only the result names the object.
_FLOWER_DEFAULTS = {"FLOWER_TASKS_COLUMNS": "uuid,state,received,result"}

# These save memory. By default glibc has a heap for each thread, and keeps freed buffers there.
_MALLOC_DEFAULTS = {"MALLOC_ARENA_MAX": "2", "MALLOC_MMAP_THRESHOLD_": "65536"}


def command_line(process: str) -> list[str]:
    # -P: a folder called `workers` in the current directory must not be taken for ours.
    return [sys.executable, "-P", "-m", *_MODULES[process]]


def environment(settings: Settings) -> dict[str, str]:
    return _FLOWER_DEFAULTS | _MALLOC_DEFAULTS | dict(os.environ) | settings.to_environment()


def check(process: str, settings: Settings) -> None:
    """Fails early on settings that no retry would fix, such as an address that is in use."""
    if process in ("watch", "worker"):
        Kubeconfig.find(settings.kubeconfig, settings.context)
    if process == "flower":
        _check_flower(settings)
    if process == "serve":
        # Its port is not checked. Nothing depends on the server, so `run` goes on without it.
        listening.check(settings)
    if process in MONITORED and settings.metrics_address:
        advice = "give each process its own --metrics-address, or use `kubeferry run`"
        _check_free("The metrics endpoint", settings.metrics_address, advice)


def become(process: str, settings: Settings) -> NoReturn:
    """Replaces the current process with the named one."""
    check(process, settings)
    os.execve(sys.executable, command_line(process), environment(settings))


def _check_flower(settings: Settings) -> None:
    host, _ = settings.flower_listens_on
    if not (is_loopback(host) or settings.flower_basic_auth):
        raise BadInput(
            f"Flower can enqueue tasks, so on {host} it needs KUBEFERRY_FLOWER_BASIC_AUTH"
        )
    _check_free("Flower", settings.flower_address, "choose another with --flower-address")


def _check_free(listener: str, address: str, advice: str) -> None:
    host, port = split_address(address)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise BadInput(f"{listener} cannot listen on {address} ({cause}); {advice}") from None
