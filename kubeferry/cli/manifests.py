"""Reads the manifests that a user hands to a command."""

import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NoReturn

from kubeferry.core.budget import Budget
from kubeferry.core.documents import read_file, read_stream
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import Object
from kubeferry.core.manifests import read_objects
from kubeferry.fleet.packing.selection import Input

_STDIN = "standard input"
_SUFFIXES = (".yaml", ".yml", ".json")
_HELM_SOURCE = re.compile(r"^# Source: ", re.MULTILINE)


def read_manifests(*paths: str) -> list[Object]:
    return [obj for _, obj in read_input(paths).located]


def read_input(paths: Sequence[str], recursive: bool = False) -> Input:
    """Reads files, the YAML and JSON files in folders, and standard input (`-`)."""
    found, budget = Input(), Budget()
    for path in paths:
        located: list[tuple[str, Object]] = []
        for origin, content in _contents(path, recursive):
            located += read_objects([(origin, content)], budget)
            found.is_from_helm &= _is_from_helm(content)
        if not located:
            raise BadInput(f"{_STDIN if path == '-' else path} contains no objects")
        found.located += located
    return found


def files_in_subfolders(path: str) -> list[Path]:
    """Returns the manifests that only a recursive reading of `path` finds."""
    if path == "-":
        return []
    return sorted(set(_files(Path(path), True)) - set(_files(Path(path), False)))


def _contents(path: str, recursive: bool) -> Iterator[tuple[str, bytes]]:
    if path == "-":
        content = read_stream(sys.stdin.buffer, _STDIN) if sys.stdin else b""
        if content.strip():
            yield _STDIN, content
    else:
        yield from ((str(file), read_file(file)) for file in _files(Path(path), recursive))


def _files(path: Path, recursive: bool) -> list[Path]:
    if not path.is_dir():
        return [path]
    found: list[Path] = []
    # `glob` would skip a folder that cannot be read, and its objects would then be pruned.
    for folder, _, names in os.walk(path, onerror=_refuse):
        found += (Path(folder, name) for name in names if name.endswith(_SUFFIXES))
        if not recursive:
            break
    return sorted(found)


def _refuse(error: OSError) -> NoReturn:
    raise BadInput(f"cannot read {error.filename}: {error.strerror}")


def _is_from_helm(content: bytes) -> bool:
    """Helm names the template in a comment at the start of each document."""
    start = content[:4096]
    return bool(_HELM_SOURCE.search(start.decode(json.detect_encoding(start), "ignore")))
