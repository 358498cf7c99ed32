"""Network namespaces joined by veth pairs. This needs Linux, root and iproute2.

A namespace loses its name as soon as it is open. So the kernel removes it, with its interfaces,
when the last process in it ends, however that happens. The machine's own network is not touched.
"""

import ctypes
import json
import os
import secrets
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

_CLONE_NEWNET = 0x40000000
_ETHERNET_HEADER_BYTES = 14
# Without ARP, an interface sends to its own address, so both ends of a pair have the same.
_MAC_ADDRESS = "02:00:00:00:00:01"


def what_is_missing() -> str:
    """Says why this process cannot make network namespaces, or returns ""."""
    if os.geteuid() != 0:
        return "network namespaces need root"
    if not shutil.which("ip"):
        return "network namespaces need the command `ip`, of iproute2"
    try:
        with Namespace("trial"):
            return ""
    except subprocess.CalledProcessError as error:
        return f"this root may not make network namespaces: {error.stderr.strip()}"


class Namespace:
    def __init__(self, name: str) -> None:
        #: Also the name of the interface that leads here from another namespace.
        self.name = name
        unique = f"kubeferry-{name}-{secrets.token_hex(4)}"
        _ip("netns", "add", unique)
        try:
            self._file = os.open(f"/run/netns/{unique}", os.O_RDONLY)
        finally:
            _ip("netns", "delete", unique)
        self.ip("link set lo up")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._file)

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Moves this thread. The sockets, threads and processes that it creates stay here."""
        with Path("/proc/thread-self/ns/net").open() as earlier:
            _set_namespace(self._file)
            try:
                yield
            finally:
                _set_namespace(earlier.fileno())

    def ip(self, command: str) -> str:
        with self.entered():
            return _ip(*command.split())

    def connect(self, address: str, other: "Namespace", other_address: str) -> None:
        """Adds a cable, which carries only what is sent between IPv4 addresses."""
        there = f"/proc/{os.getpid()}/fd/{other._file}"
        self.ip(f"link add name {other.name} type veth peer name {self.name} netns {there}")
        ends = ((self, address, other, other_address), (other, other_address, self, address))
        for near, own, far, theirs in ends:
            near.ip(f"link set dev {far.name} arp off address {_MAC_ADDRESS} addrgenmode none")
            # One segment in each packet, so that the counters include every header.
            near.ip(f"link set dev {far.name} gso_max_segs 1 up")
            near.ip(f"address add {own} peer {theirs} dev {far.name}")

    def bytes_exchanged(self, other: "Namespace") -> int:
        """The size of all IP packets so far, in both directions."""
        (link,) = json.loads(self.ip(f"-json -stats link show dev {other.name}"))
        counters = (link["stats64"][direction] for direction in ("rx", "tx"))
        return sum(each["bytes"] - each["packets"] * _ETHERNET_HEADER_BYTES for each in counters)


def _ip(*words: str) -> str:
    return subprocess.run(["ip", *words], check=True, capture_output=True, text=True).stdout


def _set_namespace(file: int) -> None:
    # `os.setns` needs Python 3.12.
    if ctypes.CDLL(None, use_errno=True).setns(file, _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "cannot enter a network namespace")
