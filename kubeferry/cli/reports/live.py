"""Prints `status --watch`: redraws a terminal, or adds frames to a pipe."""

import sys
import time
from collections.abc import Iterator
from itertools import chain, groupby

import click
from rich.console import Console
from rich.live import Live
from rich.text import Text

from kubeferry.cli.output import print_document
from kubeferry.cli.reports import grid, status
from kubeferry.cli.terminal import one_line
from kubeferry.core.keys import Object
from kubeferry.fleet.following import follow
from kubeferry.fleet.narrowing import Narrowing
from kubeferry.kube.client import Client


def watch(hub: Client, narrowing: Narrowing, output: str | None) -> None:
    """Runs until it is interrupted. Only the first reading of the hub may raise."""
    reports = follow(hub, narrowing)
    reports = chain([next(reports)], reports)
    console = Console()
    if output:
        _print_documents(reports, output)
    elif sys.stdout.isatty() and not console.is_dumb_terminal:
        _redraw(reports, narrowing, console)
    else:
        _print_frames(reports, narrowing)


def _redraw(reports: Iterator[Object], narrowing: Narrowing, console: Console) -> None:
    drawn = None
    with Live(console=console, screen=True, auto_refresh=False) as live:
        for report in reports:
            if (report, size := console.size) != drawn:
                drawn = report, size
                live.update(Text("\n").join(_frame(report, narrowing, *size)), refresh=True)


def _print_frames(reports: Iterator[Object], narrowing: Narrowing) -> None:
    # `groupby` skips each item that equals the one before it.
    frames = (_frame(report, narrowing, sys.maxsize, sys.maxsize) for report, _ in groupby(reports))
    for text, _ in groupby("\n".join(line.plain for line in lines) for lines in frames):
        click.echo(f"--- {time.strftime('%H:%M:%S')}\n{text}")


def _print_documents(reports: Iterator[Object], form: str) -> None:
    for report, _ in groupby(reports):
        if form == "yaml":
            click.echo("---")
        print_document(report, form)


def _frame(report: Object, narrowing: Narrowing, width: int, height: int) -> list[Text]:
    """An error replaces the grid, so that an old grid is not taken for the current one."""
    if "error" in report:
        return [Text(one_line(f"Cannot read the hub, and trying again: {report['error']}"), "red")]
    if not report["policies"]:
        return [Text(status.no_policies(narrowing))]
    return grid.frame(report, width, height)
