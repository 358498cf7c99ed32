"""Loads the built-in rules, one YAML file for each project in projects/.

docs/reference/custom-resource-health.md describes the format.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import translate
from functools import cache, lru_cache
from importlib.resources import files

from kubeferry.apis.health import CopyHealth, Health
from kubeferry.core.budget import Budget
from kubeferry.core.keys import Object
from kubeferry.core.yaml_reader import YamlReader
from kubeferry.kinds.custom_health.status import (
    Condition,
    conditions_at,
    generation_of,
    mapping,
    number,
    stale,
    text,
    values_at,
)


class Globs:
    def __init__(self, patterns: object) -> None:
        listed = patterns if isinstance(patterns, list) else [patterns]
        self.patterns = [text(each) for each in listed]
        self._regex = re.compile("|".join(map(translate, self.patterns)) or "(?!)", re.IGNORECASE)

    def __contains__(self, value: object) -> bool:
        return bool(self._regex.match(text(value)))


class ConditionTest:
    KEYS = frozenset({"condition", "status", "reason", "text", "severity", "at", "unset"})

    def __init__(self, written: Object) -> None:
        self._types, self._at = Globs(written["condition"]), written.get("at", "status.conditions")
        self._statuses = Globs(written.get("status", True))
        self._reasons = Globs(written.get("reason", "*"))
        self._messages = Globs(written.get("text", "*"))
        self._severities = Globs(written.get("severity", "*"))
        self._unset = written.get("unset", False)

    def match(self, obj: Object, health: Health) -> CopyHealth | None:
        found = next(filter(self._matches, conditions_at(obj, self._at)), None)
        if self._unset:
            return None if found else CopyHealth(health, f"{self._types.patterns[0]} is not set")
        if found and found.is_stale(generation_of(obj)):
            return stale(found.type)
        return CopyHealth(health, found.sentence) if found else None

    def _matches(self, condition: Condition) -> bool:
        return (
            condition.type in self._types
            and condition.status in self._statuses
            and condition.reason in self._reasons
            and condition.message in self._messages
            and condition.severity in self._severities
        )


class FieldTest:
    KEYS = frozenset({"field", "in", "notIn", "below", "differs", "unset"})

    def __init__(self, written: Object) -> None:
        self._path, self._unset = written["field"], written.get("unset", False)
        self._below, self._differs = written.get("below"), written.get("differs")
        self._among = Globs(written["in"]) if "in" in written else None
        self._not_among = Globs(written["notIn"]) if "notIn" in written else None

    def match(self, obj: Object, health: Health) -> CopyHealth | None:
        state = next(self._states(obj), None)
        name = self._path.removeprefix("status.")
        return None if state is None else CopyHealth(health, f"{name} is {state}")

    def _states(self, obj: Object) -> Iterator[str]:
        values = values_at(obj, self._path)
        if self._below:
            for wanted in filter(None, map(number, values_at(obj, self._below))):
                counts = [number(each) or 0 for each in values] or [0]
                yield from (f"{count} of {wanted}" for count in counts if count < wanted)
        elif self._differs:
            for other in filter(None, map(text, values_at(obj, self._differs))):
                differing = (each for each in map(text, values) if each and each != other)
                yield from (f"{each}, unlike {self._differs}" for each in differing)
        elif self._unset:
            yield from () if any(values) else ("not set",)
        elif self._among:
            yield from (text(each) for each in values if each in self._among)
        elif self._not_among:
            yield from (each for each in map(text, values) if each and each not in self._not_among)
        else:
            yield from (text(each) or "set" for each in values if each)


class Check:
    def __init__(self, written: Object) -> None:
        own = {"is", "each", "and", "message", "say"}
        first = {key: value for key, value in written.items() if key not in own}
        self._tests = [_test(each) for each in (first, *written.get("and", ()))]
        self._health = Health(written["is"])
        self._message, self._say = written.get("message", ""), written.get("say", "")
        self._each = written.get("each")

    def match(self, obj: Object) -> CopyHealth | None:
        parts = values_at(obj, self._each) if self._each else [obj]
        return next(filter(None, (self._match(mapping(each)) for each in parts)), None)

    def _match(self, obj: Object) -> CopyHealth | None:
        results = []
        for test in self._tests:
            if (result := test.match(obj, self._health)) is None:
                return None
            results.append(result)
        if outdated := [each for each in results if each.health is not self._health]:
            return outdated[0]
        if self._health is Health.HEALTHY:
            return CopyHealth(Health.HEALTHY)
        detail = next(filter(None, map(text, values_at(obj, self._message))), "")
        parts = (self._say or results[0].message, detail)
        return CopyHealth(self._health, ": ".join(filter(None, parts)))


@dataclass(frozen=True)
class Rule:
    project: str
    groups: Globs
    kinds: Globs | None
    #: Whether a controller writes a status for every such object. None: not known.
    reports: bool | None
    ignored: Globs
    checks: tuple[Check, ...]
    otherwise: Health | None
    #: Matches the objects of this type that no controller looks at.
    static: ConditionTest | FieldTest | None = None


_NO_RULE = Rule("", Globs([]), None, None, Globs([]), (), None)


def rule_for(obj: Object) -> Rule:
    return _rule_for(text(obj.get("apiVersion")).rpartition("/")[0], text(obj.get("kind")))


@lru_cache(maxsize=1024)
def _rule_for(group: str, kind: str) -> Rule:
    """A rule that names kinds wins, and then one that names the group without a glob."""
    found = (
        rule
        for rule in all_rules()
        if group in rule.groups and (rule.kinds is None or kind in rule.kinds)
    )
    return min(
        found,
        key=lambda rule: (rule.kinds is None, group not in rule.groups.patterns),
        default=_NO_RULE,
    )


@cache
def all_rules() -> tuple[Rule, ...]:
    rules: list[Rule] = []
    for file in sorted((files(__package__) / "projects").iterdir(), key=lambda each: each.name):
        if file.name.endswith(".yaml"):
            [(_, document)] = YamlReader(file.read_bytes(), Budget()).documents()
            project = mapping(document)
            rules += (parse_rule(project["project"], each) for each in project["rules"])
    return tuple(rules)


def parse_rule(project: str, written: Object) -> Rule:
    keys = ("groups", "kinds", "reports", "static", "ignore", "checks", "otherwise")
    _allow(written, frozenset(keys))
    return Rule(
        project=project,
        groups=Globs(written["groups"]),
        kinds=Globs(written["kinds"]) if "kinds" in written else None,
        reports={"always": True, "never": False, None: None}[written.get("reports")],
        ignored=Globs(written.get("ignore", [])),
        checks=tuple(map(Check, written.get("checks", ()))),
        otherwise=Health(written["otherwise"]) if "otherwise" in written else None,
        static=_test(written["static"]) if "static" in written else None,
    )


def _test(written: Object) -> ConditionTest | FieldTest:
    kind = ConditionTest if "condition" in written else FieldTest
    _allow(written, kind.KEYS)
    return kind(written)


def _allow(written: Object, keys: frozenset[str]) -> None:
    if unknown := written.keys() - keys:
        raise ValueError(f"unknown keys {sorted(unknown)} in {written}")
