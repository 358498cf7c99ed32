"""Starts a sandbox's processes, and makes sure that none outlives the sandbox.

Each process ID is recorded with its start time, so that a later `sandbox down` cannot kill an
unrelated process that has reused the ID.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from kubeferry.core.errors import KubeferryError

PID_FILE = "kubeferry-sandbox.pids"

_START_SECONDS = 120


class Processes:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._started: dict[str, subprocess.Popen[bytes]] = {}
        (folder / PID_FILE).touch()
        # The reaper is this module, run as a child process. It tears the sandbox down when its
        # stdin closes, which happens even if this process is killed with SIGKILL.
        self._reaper = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(folder)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )

    def start(
        self, name: str, command: Sequence[object], environment: Mapping[str, str] | None = None
    ) -> subprocess.Popen[bytes]:
        with self.log(name).open("ab") as log:
            try:
                process = self._started[name] = subprocess.Popen(
                    [str(word) for word in command],
                    cwd=self._folder,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            except OSError as error:
                raise KubeferryError(f"cannot start {command[0]}: {error.strerror}") from None
        with (self._folder / PID_FILE).open("a") as pid_file:
            print(process.pid, psutil.Process(process.pid).create_time(), file=pid_file)
        return process

    def stop(self, *names: str, how: signal.Signals = signal.SIGTERM) -> list[int]:
        # Stop tracking them first, or a thread in `wait_until` would report their exit as a crash.
        stopping = [self._started.pop(name) for name in names]
        for process in stopping:
            process.send_signal(how)
        return [process.wait() for process in stopping]

    def log(self, name: str) -> Path:
        return self._folder / f"{name}.log"

    def last_log_line(self, name: str) -> str:
        return self.log(name).read_text(errors="replace").strip().rpartition("\n")[2]

    def wait_until(self, ready: Callable[[], object], what: str) -> None:
        """Polls until `ready` is true. Fails early if a process of the sandbox exits."""
        deadline = time.monotonic() + _START_SECONDS
        while not ready():
            for name, process in self._started.copy().items():
                if process.poll() is not None and self._started.get(name) is process:
                    last = self.last_log_line(name)
                    raise KubeferryError(f"the sandbox's {name} stopped, saying: {last}")
            if time.monotonic() > deadline:
                raise KubeferryError(f"gave up after {_START_SECONDS} s of waiting for {what}")
            time.sleep(0.02)

    def detach(self) -> None:
        """Leaves the processes running after this one exits, until `tear_down` is called."""
        self._reaper.communicate(b"keep")

    def close(self) -> None:
        if self._reaper.returncode is None:
            self._reaper.communicate()
            for process in self._started.values():
                process.wait()


def is_sandbox(folder: Path) -> bool:
    return (folder / PID_FILE).is_file()


def running(folder: Path) -> Iterator[psutil.Process]:
    for line in (folder / PID_FILE).read_text().splitlines():
        pid, started = line.split()
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(int(pid))
            if abs(process.create_time() - float(started)) < 2 and _is_alive(process):
                yield process


def tear_down(folder: Path) -> None:
    """Kills the sandbox's processes and deletes its folder. Throwaway data needs no clean stop."""
    leaders = list(running(folder))
    family = list(leaders)
    for leader in leaders:
        with suppress(psutil.NoSuchProcess, ProcessLookupError):
            family += leader.children(recursive=True)
            os.killpg(leader.pid, signal.SIGKILL)
    deadline = time.monotonic() + 10
    while any(map(_is_alive, family)) and time.monotonic() < deadline:
        time.sleep(0.02)
    shutil.rmtree(folder, ignore_errors=True)


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


if __name__ == "__main__" and sys.stdin.read() != "keep":
    tear_down(Path(sys.argv[1]))
