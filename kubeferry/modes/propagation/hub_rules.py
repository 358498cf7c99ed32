"""Parses the health rules that a hub has for all of its policies.

Each entry of the ConfigMap is a YAML list of rules. An invalid rule is kept, with the types that it
may be meant for, so that those copies are Unknown instead of being judged by a more lenient rule.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import orjson
from marshmallow import RAISE

from kubeferry.apis.health import HEALTH_RULES
from kubeferry.core import cel
from kubeferry.core.documents import parse_documents
from kubeferry.core.errors import BadInput
from kubeferry.modes.propagation.types.health import CustomHealth, RuleTarget


@dataclass(frozen=True, kw_only=True)
class _HubRule(CustomHealth):
    #: No API server validates these rules, and a misspelled `failed` must not go unnoticed.
    unknown = RAISE


@dataclass(frozen=True)
class LocatedRule:
    #: Where it is written, such as `spec.health.rules[0]`.
    where: str
    rule: CustomHealth


@dataclass(frozen=True)
class InvalidRule:
    message: str
    #: None if not even its apiVersion and kind can be read.
    target: RuleTarget | None
    #: The words of its text, which stand in for a missing target.
    words: frozenset[str] = frozenset()

    def mentions(self, group: str, kind: str) -> bool:
        return group in self.words or kind in self.words


def parse(data: Mapping[str, str]) -> tuple[LocatedRule | InvalidRule, ...]:
    """Takes the ConfigMap's `data`."""
    return _parse(tuple(sorted(data.items())))


def compile_errors(where: str, rule: CustomHealth) -> Iterator[str]:
    for name, expression in rule.expressions.items():
        if error := cel.compile_error(expression):
            yield f"{where}.{name} does not compile: {error}"


# Cached, because every policy's syncer asks for the same rules.
@lru_cache(maxsize=4)
def _parse(entries: tuple[tuple[str, str], ...]) -> tuple[LocatedRule | InvalidRule, ...]:
    return tuple(rule for name, text in entries for rule in _rules_in(name, text))


def _rules_in(name: str, text: str) -> Iterator[LocatedRule | InvalidRule]:
    origin = f"ConfigMap {HEALTH_RULES.path}, {name}"
    try:
        documents = parse_documents(text.encode(), origin)
    except BadInput as error:
        yield InvalidRule(str(error), None, _words(text))
        return
    items = (item for each in documents for item in (each if isinstance(each, list) else [each]))
    for number, item in enumerate(items):
        yield _rule(f"{origin}[{number}]", item)


def _rule(where: str, item: object) -> LocatedRule | InvalidRule:
    try:
        rule = _HubRule.load(item, where)
    except BadInput as error:
        with suppress(BadInput):
            return InvalidRule(str(error), RuleTarget.load(item))
        return InvalidRule(str(error), None, _words(orjson.dumps(item).decode()))
    message = next(compile_errors(where, rule), "")
    return InvalidRule(message, rule) if message else LocatedRule(where, rule)


def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"[\w.-]+", text))
