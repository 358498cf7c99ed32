import subprocess
import time
from contextlib import suppress

import click

from kubeferry.api.backoff import backoff
from kubeferry.api.settings import Settings
from kubeferry.cli import launch
from kubeferry.cli.options import ALL_SETTINGS, current_settings, setting_options

_STOP_SECONDS = 30
_STABLE_SECONDS = 60


class Child:
    def __init__(self, name: str, settings: Settings) -> None:
        self._name = name
        self._environment = launch.environment(settings)
        self._crashes = 0
        self._restart_at: float | None = None
        self._start()

    def keep_running(self) -> None:
        now = time.monotonic()
        if self._restart_at is None and (code := self.process.poll()) is not None:
            self._crashes = self._crashes + 1 if now - self._started_at < _STABLE_SECONDS else 0
            self._restart_at = now + backoff(self._crashes)
            click.echo(f"kubeferry: {self._name} exited with {code}; starting it again", err=True)
        if self._restart_at is not None and now >= self._restart_at:
            self._start()

    def _start(self) -> None:
        self.process = subprocess.Popen(launch.command_line(self._name), env=self._environment)
        self._started_at, self._restart_at = time.monotonic(), None


@click.command("run")
@setting_options(ALL_SETTINGS)
def command() -> None:
    """Run watch, worker, beat and flower, and start again any that exits."""
    settings, children = current_settings(), []
    for name in launch.PROCESSES:
        launch.check(name, settings)
    try:
        for name in launch.PROCESSES:
            children.append(Child(name, settings))
        while True:
            time.sleep(0.25)
            for child in children:
                child.keep_running()
    except (KeyboardInterrupt, SystemExit):
        pass
    finally:
        _stop([child.process for child in children])


def _stop(processes: list[subprocess.Popen[bytes]]) -> None:
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + _STOP_SECONDS
    with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
        for process in processes:
            process.wait(deadline - time.monotonic())
    for process in processes:
        process.kill()
        process.wait()
