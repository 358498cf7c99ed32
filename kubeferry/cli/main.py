"""The entry point: dispatches to a verb, and prints kubeferry's errors as one line.

The API client and Celery take most of a second to import. To keep help and completion fast, a
verb's module is loaded only when the verb is named, and imports those two inside its command.
"""

import resource
import signal
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

import click
from click.shell_completion import CompletionItem

from kubeferry.cli.options import HUB_SETTINGS, setting_options
from kubeferry.cli.terminal import note
from kubeferry.core.errors import KubeferryError
from kubeferry.telemetry.redaction import mask

VERBS = {
    "demo": "See it work on local clusters.",
    "sandbox": "Start or stop local API servers and Redis.",
    "install": "Put the CRDs and the kubeferry-system namespace on the hub.",
    "join": "Register a cluster.",
    "unjoin": "Remove a cluster's registration.",
    "rotate": "Give a cluster new credentials, and revoke the earlier ones.",
    "run": "Run watch, worker, beat, flower and serve together.",
    "watch": "Turn cluster events into tasks.",
    "worker": "Reconcile the keys that tasks name.",
    "beat": "Enqueue resyncs, polls, checks and notification retries.",
    "flower": "Serve the Flower dashboard.",
    "serve": "Serve the shared API, the web page and the agents' gateway.",
    "agent": "Connect this cluster to a hub that cannot reach it.",
    "ui": "Open the web page, with your own kubeconfig.",
    "pack": "Store manifests in a Secret, for a policy to place.",
    "status": "Show clusters, policies, the queue and failures.",
    "wait": "Wait until one policy's copies are in sync and healthy.",
    "health": "Assess the health of the objects in a file.",
    "trace": "Say why a source is, or is not, on each cluster.",
    "diff": "Show what would change on each member.",
    "render": "Print the objects that one cluster would get.",
    "get": "List objects on every member.",
    "logs": "Print a workload's logs from wherever it runs.",
    "check": "Test the hub, Redis, the processes and each cluster.",
    "refresh": "Fetch a policy's Git, OCI and chart entries now.",
    "resync": "List and reconcile every source and copy again.",
    "prune": "Confirm the deletions that are held for a policy.",
    "suspend": "Stop writing for a policy, or to a cluster.",
    "resume": "Resume a suspended policy or cluster.",
    "rollout": "Follow, approve, undo or retry a staged rollout.",
    "cordon": "Keep a cluster's shares of split replicas from growing.",
    "drain": "Move a cluster's shares of split replicas away.",
    "uncordon": "End a cordon or a drain.",
    "kubefed": "Enable a federated type, or import KubeFed's clusters.",
    "completion": "Print a completion script for bash, zsh or fish.",
}
#: The module of each verb that shares one. There, the command has the verb's name.
_SHARED_MODULES = {
    **dict.fromkeys(("watch", "worker", "beat", "flower"), "processes"),
    **dict.fromkeys(("suspend", "resume"), "suspend"),
}


class Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(VERBS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in VERBS:
            return None
        shared = _SHARED_MODULES.get(cmd_name)
        module = import_module(f"kubeferry.cli.commands.{shared or cmd_name}")
        command: click.Command = getattr(module, cmd_name if shared else "command")
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(VERBS.items()))

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        verbs = [
            CompletionItem(v, help=doc) for v, doc in VERBS.items() if v.startswith(incomplete)
        ]
        return verbs + click.Command.shell_complete(self, ctx, incomplete)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KubeferryError as error:
            note(mask(str(error)))
            # For `diff`, 1 means that there are differences.
            ctx.exit(2 if ctx.invoked_subcommand == "diff" else error.exit_code)


@click.group(cls=Verbs, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="kubeferry", prog_name="kubeferry")
@setting_options(HUB_SETTINGS)
def kubeferry() -> None:
    """Keeps Kubernetes objects in sync across clusters."""


def main() -> None:
    # Turn SIGTERM into an exception, so that `finally` blocks stop whatever was started.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    # Restore SIGINT, because a shell starts its background jobs with it ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    _allow_more_open_files()
    kubeferry(prog_name="kubeferry")


def _allow_more_open_files() -> None:
    """Raises the soft limit, as Go programs do. A large fleet needs more than the usual 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    # Linux refuses more than the hard limit. macOS has a lower limit that it does not report.
    for wanted in (65536, hard, 10240):
        with suppress(ValueError, OSError):
            if 0 <= soft < wanted <= 65536:
                return resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return None
