"""Tables, documents and progress. All of it is plain when piped."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Sequence

import click
import yaml
from rich.console import Console
from rich.table import Table
from rich.text import Text

from kubeferry.api.errors import KubeferryError

_POLL_SECONDS = 0.2
_PIPED_PROGRESS_SECONDS = 5

output_option = click.option(
    "-o", "--output", type=click.Choice(["json", "yaml"]), help="Print a document instead."
)
timeout_option = click.option(
    "--timeout", type=click.FloatRange(0), default=300, help="Seconds to wait.", show_default=True
)


def print_document(document: object, form: str) -> None:
    plain = json.dumps(document, indent=2, ensure_ascii=False)
    click.echo(plain if form == "json" else yaml.safe_dump(json.loads(plain), sort_keys=False))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        table.add_column(heading, overflow="fold", no_wrap=heading != headings[-1])
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    with console.capture() as captured:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))


def wait(awaited: Callable[[], str], timeout: float) -> None:
    """Poll until `awaited`, which says what is still missing, returns an empty string."""
    console, said = Console(stderr=True), ""
    started = said_at = time.monotonic()
    with console.status("") as spinner:
        while missing := awaited():
            now = time.monotonic()
            if now - started > timeout:
                raise KubeferryError(f"gave up after {timeout:g} s: {missing}")
            spinner.update(Text(missing))
            if (
                not console.is_terminal
                and missing != said
                and now - said_at > _PIPED_PROGRESS_SECONDS
            ):
                click.echo(missing, err=True)
                said, said_at = missing, now
            time.sleep(_POLL_SECONDS)
