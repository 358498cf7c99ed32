"""Reads the manifests that a user hands to a command."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from kubeferry.api.documents import parse_documents, read_file
from kubeferry.api.errors import BadInput
from kubeferry.api.keys import Object


def read_manifests(path: str) -> list[Object]:
    """`-` is standard input."""
    content = sys.stdin.buffer.read() if path == "-" else read_file(Path(path))
    objects = [obj for each in parse_documents(content, path) for obj in _objects(each, path)]
    if not objects:
        raise BadInput(f"{path} holds no objects")
    return objects


def _objects(document: object, path: str) -> Iterator[Object]:
    match document:
        case {"kind": str(kind), "items": list(items)} if kind.endswith("List"):
            for item in items:
                yield from _objects(item, path)
        case {"apiVersion": str(), "kind": str(), "metadata": {"name": str()}}:
            yield cast(Object, document)
        case _:
            raise BadInput(f"{path} has a document without apiVersion, kind and metadata.name")
