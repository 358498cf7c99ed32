"""Reads YAML or JSON files as kubectl does, and writes YAML that kubectl reads back.

Text is kept as UTF-8 bytes where possible. One emoji makes a Python string four times as large.
"""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO

import orjson
import yaml

from kubeferry.core import nesting, scalars
from kubeferry.core.budget import MAX_UNPACKED_BYTES, MAX_VALUES, Budget, OverBudget
from kubeferry.core.errors import BadInput
from kubeferry.core.yaml_reader import YamlReader

_JSON_START = re.compile(rb"\s*[{\[]")
_SPACE = re.compile(r"[\s\ufeff]*")
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_JSON_STRETCH = re.compile(rf'(?:[^"]{{1,100}}+|{_JSON_STRING.pattern}){{1,10000}}+')


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return read_stream(file, str(path))
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None


def read_stream(stream: BinaryIO, origin: str) -> bytes:
    """Stops reading at the limit, so that a huge or endless input is refused at once."""
    content = stream.read(MAX_UNPACKED_BYTES + 1)
    if len(content) > MAX_UNPACKED_BYTES:
        raise BadInput(f"{origin} is larger than the limit of {MAX_UNPACKED_BYTES // 2**20} MiB")
    return content


def parse_documents(content: bytes, origin: str) -> list[object]:
    return [document for _, document in located_documents(content, origin, Budget())]


def located_documents(
    content: bytes, origin: str, budget: Budget, clean: Callable[[bytes], bytes] = bytes
) -> list[tuple[str, object]]:
    """Returns each non-empty document with its location, such as `app.yaml, line 12`.

    The encoding is UTF-8, or what a byte order mark says. `clean` edits the UTF-8 text before it is
    parsed. Errors never quote the content.
    """
    try:
        budget.spend(size=len(content))
        numbered = _parse(clean(_as_utf8(content, origin)), origin, budget)
    except OverBudget as error:
        raise BadInput(f"{origin}: {error}") from None
    located = [(f"{origin}, line {line}", each) for line, each in numbered if each is not None]
    return [(where, _sendable(document, where)) for where, document in located]


def _as_utf8(content: bytes, origin: str) -> bytes:
    encoding = json.detect_encoding(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{origin}, line {line}: not UTF-8 text") from None
    return content if encoding == "utf-8" else text.encode()


def _parse(text: bytes, origin: str, budget: Budget) -> list[tuple[int, object]]:
    json_failed_at = 0
    # Like kubectl, try JSON first. YAML refuses some JSON escapes, and concatenated JSON values.
    if _JSON_START.match(text):
        try:
            return _json_values(text.decode(), budget)
        except RecursionError:
            raise BadInput(f"{origin}: {nesting.TooDeep()}") from None
        except ValueError as error:
            json_failed_at = getattr(error, "lineno", 0)
    # kubectl accepts a byte order mark at the start of each document, and adds a final newline.
    text = text.replace(b"\n" + BOM_UTF8, b"\n")
    reader = YamlReader(text if text.endswith(b"\n") else text + b"\n", budget)
    try:
        return list(reader.documents())
    except BadInput as error:
        if json_failed_at > reader.line:
            raise BadInput(f"{origin}, line {json_failed_at}: not valid JSON") from None
        raise BadInput(f"{origin}, line {reader.line}: {error}") from None


def _json_values(text: str, budget: Budget) -> list[tuple[int, object]]:
    """Returns each of several concatenated JSON values, as jq and kubectl print them."""
    # The parser cannot be stopped halfway, so the values are counted first.
    count = _count_json_values(text)
    Budget().spend(values=count)
    decoder = json.JSONDecoder(
        parse_int=_json_number, parse_float=_json_number, parse_constant=_json_number
    )
    values: list[tuple[int, object]] = []
    line, start, end = 1, 0, 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        line, start = line + text.count("\n", start, space.end()), space.end()
        if text[start] not in "{[":
            raise json.JSONDecodeError("expected an object", text, start)
        value, end = decoder.raw_decode(text, start)
        values.append((line, value))
    budget.spend(values=count)
    return values


def _count_json_values(text: str) -> int:
    """Counts the punctuation outside strings, one stretch at a time so as to need little memory."""
    count = 0
    for stretch in _JSON_STRETCH.finditer(text):
        count += sum(map(_JSON_STRING.sub("", stretch[0]).count, "{[,:"))
        if count > MAX_VALUES:
            break
    return count


def _json_number(text: str) -> object:
    number = scalars.resolve(text)
    if isinstance(number, str):
        raise ValueError("not a finite number")
    return scalars.as_value(number)


def _sendable(document: object, where: str) -> object:
    """Returns a deep copy, so that values are no longer shared through YAML aliases."""
    try:
        return orjson.loads(nesting.dumps(document))
    except nesting.TooDeep as error:
        raise BadInput(f"{where}: {error}") from None
    except orjson.JSONEncodeError:
        raise BadInput(f"{where}: a string is not valid Unicode") from None


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Also quotes strings such as `y` and `1e3`, which PyYAML would leave bare."""
        style = None if isinstance(scalars.resolve(data), str) else "'"
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def as_yaml(documents: Iterable[object], allow_unicode: bool = False) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, allow_unicode=allow_unicode)
