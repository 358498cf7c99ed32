"""Prints tables, JSON or YAML documents, and progress. Piped output has no colour or wrapping."""

import json
import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import click

from kubeferry.cli.durations import duration
from kubeferry.cli.terminal import STEERING, one_line
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import Object
from kubeferry.fleet.members import Failures
from kubeferry.fleet.waiting.polling import Check, poll
from kubeferry.telemetry.redaction import mask

_NARROWEST_COLUMN = 30
_PIPED_PROGRESS_SECONDS = 5

output_option = click.option(
    "-o", "--output", type=click.Choice(["json", "yaml"]), help="Print a document instead."
)
timeout_option = click.option(
    "--timeout",
    type=duration,
    default="300",
    help="How long to wait: seconds, or with units as in 5m.",
    show_default=True,
)


def print_document(document: object, form: str) -> None:
    from kubeferry.core.documents import as_yaml

    text = json.dumps(document, indent=2, ensure_ascii=False)
    text, escaped = STEERING.subn(lambda match: f"\\u{ord(match[0]):04x}", text)
    if form == "yaml":
        # PyYAML escapes either all that is not ASCII, or too little.
        text = as_yaml([json.loads(text)], allow_unicode=not escaped)
    click.echo(text.rstrip("\n"))


@contextmanager
def documenting_failure(form: str | None, known: Object | None = None) -> Iterator[None]:
    """With -o, a command that fails prints a document too: the error, after what is `known`."""
    try:
        yield
    except KubeferryError as error:
        if form:
            print_document((known or {}) | {"error": mask(str(error))}, form)
        raise


@contextmanager
def printing(form: str | None, document: Object) -> Iterator[None]:
    """With -o, prints the document that the block fills in, whether or not the block fails."""
    with documenting_failure(form, document):
        yield
    if form:
        print_document(document, form)


@contextmanager
def reporting(output: str | None, content: Callable[[], Object]) -> Iterator[Failures]:
    """Prints each cluster's failure at once. With -o, prints a document even after a failure."""
    failures, ending = Failures(_print_failure), {}
    try:
        yield failures
        failures.check()
    except KubeferryError as error:
        ending = {"error": mask(str(error))}
        raise
    finally:
        if output:
            entries = sorted(failures.entries, key=lambda entry: list(entry.values()))
            print_document(content() | {"failures": entries} | ending, output)


def _print_failure(entry: Object) -> None:
    where = "/".join(filter(None, (entry["cluster"], entry.get("pod"))))
    click.echo(one_line(f"{where}: {entry['message']}"), err=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints aligned columns.

    On a terminal, a long last cell wraps within its column. If that column would be too narrow, the
    cell goes below its row instead.
    """
    lines = [list(map(one_line, row)) for row in (headings, *rows)]
    widths = [max(len(line[at]) for line in lines) + 2 for at in range(len(headings) - 1)]
    columns = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    for line in lines:
        start = "".join(cell.ljust(width) for cell, width in zip(line, widths, strict=False))
        text, indent = start + line[-1], " " * len(start)
        if len(text) > columns and columns - len(start) >= _NARROWEST_COLUMN:
            text = textwrap.fill(line[-1], columns, initial_indent=start, subsequent_indent=indent)
        elif len(text) > columns:
            below = textwrap.fill(line[-1], columns, initial_indent="  ", subsequent_indent="  ")
            text = f"{start.rstrip()}\n{below}"
        click.secho(text.rstrip(), bold=line is lines[0] or None)


def wait(check: Check, timeout: float) -> None:
    """Polls the check, and shows what is still awaited."""
    from rich.console import Console
    from rich.text import Text

    console, printed, printed_at = Console(stderr=True), "", time.monotonic()

    def show(awaited: str) -> None:
        nonlocal printed, printed_at
        spinner.update(Text(line := one_line(awaited)))
        # A pipe shows no spinner, so it gets an occasional line instead.
        line_is_due = line != printed and time.monotonic() - printed_at > _PIPED_PROGRESS_SECONDS
        if line_is_due and not console.is_terminal:
            click.echo(line, err=True)
            printed, printed_at = line, time.monotonic()

    with console.status("") as spinner:
        poll(check, timeout, show)
