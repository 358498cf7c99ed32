"""One etcd of a sandbox, with snapshot and restore."""

import shutil
import signal
import subprocess
from pathlib import Path

from kubeferry.core.errors import KubeferryError
from kubeferry.core.ports import LOOPBACK, free_port
from kubeferry.sandbox import binaries
from kubeferry.sandbox.processes import Processes


class Etcd:
    def __init__(self, name: str, folder: Path, processes: Processes) -> None:
        self._name, self._data, self._processes = name, folder.absolute() / name, processes
        self.url = f"http://{LOOPBACK}:{free_port()}"
        self._peer = f"http://{LOOPBACK}:{free_port()}"

    def start(self) -> None:
        command = [
            binaries.find("etcd"),
            *self._member_flags(),
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls={self._peer}",
            # etcd 3.4.16 cannot report watch progress on request, so have it report every second.
            "--experimental-watch-progress-notify-interval=1s",
        ]
        self._processes.start(self._name, command, binaries.etcd_environment())

    def save(self) -> None:
        """Takes a snapshot, in place of any earlier one."""
        self._control("snapshot", "save", f"{self._data}.snapshot")

    def restore(self) -> None:
        """Restores the snapshot. The etcd revision is restored too, so resourceVersions repeat."""
        self._processes.stop(self._name, how=signal.SIGKILL)
        shutil.rmtree(self._data)
        self._control("snapshot", "restore", f"{self._data}.snapshot", *self._member_flags())
        self.start()

    def erase(self, prefix: str) -> None:
        self._control("del", "--prefix", prefix)

    def _member_flags(self) -> list[str]:
        return [
            f"--data-dir={self._data}",
            f"--initial-advertise-peer-urls={self._peer}",
            f"--initial-cluster=default={self._peer}",
        ]

    def _control(self, *words: str) -> None:
        command = [str(binaries.find("etcdctl")), f"--endpoints={self.url}", *words]
        done = subprocess.run(command, capture_output=True, text=True, env={})
        if done.returncode:
            raise KubeferryError(f"etcdctl {' '.join(words[:2])} failed: {done.stderr.strip()}")
