"""Prints the findings of `kubeferry check`."""

from dataclasses import asdict

import click

from kubeferry.apis.settings import Settings
from kubeferry.cli.output import print_document
from kubeferry.cli.terminal import printable
from kubeferry.fleet.check import FAILED, OK, SKIPPED, run

_COLOURS = {OK: "green", FAILED: "red", SKIPPED: "yellow"}


def show(settings: Settings, output: str | None) -> bool:
    """Prints each finding as its check ends. Returns whether any check failed."""
    findings = []
    for each in run(settings):
        findings.append(each)
        if not output:
            result = click.style(f"{each.result:7}", fg=_COLOURS[each.result])
            click.echo(f"{result} {printable(f'{each.check}: {each.message}')}")
    if output:
        print_document([asdict(each) for each in findings], output)
    return any(each.result == FAILED for each in findings)
