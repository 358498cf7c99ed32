"""The verbs that become one long-running process each."""

from collections.abc import Collection

import click

from kubeferry.cli.options import ALL_SETTINGS, REDIS_SETTINGS, current_settings, setting_options


def _verb(process: str, shown: Collection[str], summary: str) -> click.Command:
    @click.command(process, help=summary)
    @setting_options(shown)
    def command() -> None:
        from kubeferry.cli.launcher.launch import become

        become(process, current_settings())

    return command


_BEAT_SETTINGS = (*REDIS_SETTINGS, "resync_seconds", "log_level")
_FLOWER_SETTINGS = (*REDIS_SETTINGS, "flower_address", "flower_basic_auth")

watch = _verb(
    "watch",
    ALL_SETTINGS,
    "Turn cluster events into tasks. Several divide the watches among themselves.",
)
worker = _verb("worker", ALL_SETTINGS, "Reconcile the keys that tasks name. Any number may run.")
beat = _verb(
    "beat",
    _BEAT_SETTINGS,
    "Enqueue resyncs, polls, checks and notification retries. Of several, only the leader does.",
)
flower = _verb("flower", _FLOWER_SETTINGS, "Serve the Flower dashboard.")
