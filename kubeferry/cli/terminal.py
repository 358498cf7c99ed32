"""Makes text from a cluster safe to print: it cannot move the cursor, or reorder what is shown."""

import re

import click

#: Control characters except tab and line feed, Unicode's line separators, and its bidi controls.
STEERING = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    r"""Returns the text with each steering character spelled out, such as `\x1b`."""
    return STEERING.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: object) -> str:
    return printable(" ".join(str(text).split()))


def note(text: str) -> None:
    click.echo(f"kubeferry: {printable(text)}", err=True)
