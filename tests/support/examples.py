"""The files in examples/."""

from pathlib import Path

import yaml

EXAMPLES = Path(__file__).parents[2] / "examples"


def preview(ferry, name):
    """What `diff -f` says would be created, before even the namespace exists."""
    lines = ferry.cli("diff", "-f", EXAMPLES / name, expect=1).stdout.splitlines()
    return {line.removesuffix(" would be created") for line in lines if " would be " in line}


def apply(ferry, name):
    for obj in yaml.safe_load_all((EXAMPLES / name).read_text()):
        ferry.hub.create(obj)
    ferry.cli("status", "--wait")
