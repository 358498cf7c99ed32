"""Reads the manifests that a user hands to a command."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import yaml

from kubeferry.api.errors import BadInput
from kubeferry.api.keys import Object


class _Loader(yaml.SafeLoader):
    """To Kubernetes a date is a string, and so is a lone `=`."""


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def read_manifests(path: str) -> list[Object]:
    """YAML or JSON, in any encoding with a byte order mark or in UTF-8. `-` is standard input."""
    try:
        content = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    objects = [obj for document in _documents(content, path) for obj in _objects(document, path)]
    if not objects:
        raise BadInput(f"{path} holds no objects")
    return objects


def _documents(content: bytes, path: str) -> list[object]:
    try:
        # JSON may be indented with tabs, which YAML forbids.
        return [json.loads(content)]
    except ValueError:
        pass
    try:
        # Through JSON, as kubectl does: it makes keys such as `80` strings.
        return [json.loads(json.dumps(each)) for each in yaml.load_all(content, _Loader)]
    except (yaml.YAMLError, TypeError, ValueError) as error:
        # The parser's own message quotes the line, which may be a Secret's.
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise BadInput(f"{path} is not valid YAML{where}") from None


def _objects(document: object, path: str) -> Iterator[Object]:
    match document:
        case None:
            return
        case {"kind": str(kind), "items": list(items)} if kind.endswith("List"):
            for item in items:
                yield from _objects(item, path)
        case {"apiVersion": str(), "kind": str(), "metadata": {"name": str()}}:
            yield cast(Object, document)
        case _:
            raise BadInput(f"{path} has a document without apiVersion, kind and metadata.name")
