"""Turns a policy's `health` into the rule for each of its copies."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice

from kubeferry.apis.health import HEALTHY, CopyHealth, Health
from kubeferry.core import cel
from kubeferry.core.errors import BadInput
from kubeferry.core.hashing import digest
from kubeferry.core.keys import Object
from kubeferry.modes.propagation import hub_rules
from kubeferry.modes.propagation.hub_rules import InvalidRule, LocatedRule
from kubeferry.modes.propagation.secrecy import Secrecy
from kubeferry.modes.propagation.types import PropagationSpec
from kubeferry.modes.propagation.types.health import CustomHealth
from kubeferry.sdk.checks import Problem
from kubeferry.sdk.desired import HealthRule

_VERDICTS = {"inProgress": Health.PROGRESSING, "failed": Health.DEGRADED, "current": Health.HEALTHY}
_MAX_WARNINGS = 5
# A field reference in an expression: `spec.size`, `spec.?size` or `spec['size']`.
_FIELD = re.compile(r"""(?<![\w.?])\w+(?:\.\??\w++(?!\()|\[\??(?:\d+|'[^']*'|"[^"]*")\])*""")
_STEP = re.compile(r"""(\w+)|"([^"]*)"|'([^']*)'""")


class HealthRules:
    """Chooses the policy's rule, else the hub's, else the built-in one. It needs no cluster."""

    def __init__(self, spec: PropagationSpec, hub_data: Mapping[str, str] | None = None) -> None:
        """`hub_data` is the `data` of the ConfigMap with the hub's rules."""
        self._spec = spec
        is_aggregated = spec.source_status == "Aggregate"
        self._built_in = HealthRule("a" if is_aggregated else "", is_aggregated=is_aggregated)
        self._own = [
            LocatedRule(f"spec.health.rules[{number}]", rule)
            for number, rule in enumerate(spec.health.rules_)
        ]
        hub_data = hub_data if hub_data and spec.health.enabled else {}
        self._of_hub = hub_rules.parse(hub_data)
        #: Changes when the hub's rules do.
        self.hub_digest = digest(dict(hub_data)) if hub_data else ""
        self._by_type: dict[tuple[str, str, bool], HealthRule] = {}

    def for_body(self, body: Object, from_secret: bool = False) -> HealthRule | None:
        """`from_secret`: the body's manifest is in a Secret."""
        if not self._spec.health.enabled:
            return None
        named = (*_group_and_kind(body["apiVersion"], body["kind"]), from_secret)
        if named not in self._by_type:
            self._by_type[named] = self._rule_for(*named)
        return self._by_type[named]

    def problems(self) -> Iterator[Problem]:
        for each in self._own:
            for message in hub_rules.compile_errors(each.where, each.rule):
                yield Problem("InvalidHealthRule", message)
        if self._built_in.is_aggregated and not self._spec.health.enabled:
            yield Problem("InvalidSpec", "spec.sourceStatus: Aggregate needs spec.health.enabled")

    def warnings(self, placed: set[tuple[str, str]]) -> Iterator[str]:
        """`placed` has the apiVersion and kind of everything that the policy places."""
        kinds = {_group_and_kind(*each) for each in placed}
        for each in self._own:
            if not any(_best([each], *named) for named in kinds):
                lacking = each.rule.kind or f"kind of {each.rule.group}"
                yield f"{each.where}: the policy places no {lacking}"
        invalid = (each for each in self._of_hub if isinstance(each, InvalidRule))
        yield from map(_explain, islice(invalid, _MAX_WARNINGS))

    def _rule_for(self, group: str, kind: str, from_secret: bool) -> HealthRule:
        found = _best(self._own, group, kind) or _best(self._of_hub, group, kind)
        if found is None:
            return self._built_in
        is_aggregated = self._built_in.is_aggregated
        if isinstance(found, InvalidRule):
            unknown = CopyHealth(Health.UNKNOWN, _explain(found))
            return HealthRule(digest([found.message]), lambda _: unknown, is_aggregated)
        assess = partial(_assess, found.where, found.rule, from_secret)
        return HealthRule(digest([found, is_aggregated, from_secret]), assess, is_aggregated)


def _best(
    rules: Sequence[LocatedRule | InvalidRule], group: str, kind: str
) -> LocatedRule | InvalidRule | None:
    """Returns the first rule for the kind, else one that may be for it, else one for its group."""

    def named(wanted: tuple[str, str]) -> Iterator[LocatedRule | InvalidRule]:
        for each in rules:
            target = each.rule if isinstance(each, LocatedRule) else each.target
            if target and (target.group, target.kind) == wanted:
                yield each

    unreadable = (it for it in rules if isinstance(it, InvalidRule) and it.mentions(group, kind))
    return next(chain(named((group, kind)), unreadable, named((group, ""))), None)


def _explain(invalid: InvalidRule) -> str:
    return f"a health rule of the hub is invalid: {invalid.message}"


def _assess(field: str, rule: CustomHealth, from_secret: bool, obj: Object) -> CopyHealth:
    secrecy = Secrecy.of(obj, from_secret)
    visible = secrecy.visible(obj) if secrecy else obj
    for name, expression in rule.expressions.items():
        try:
            if secrecy:
                _check_fields(expression, secrecy, obj)
            # Default to an empty status, so that `has(status.phase)` is false instead of an error.
            if cel.is_true(expression, {"status": {}} | visible):
                is_healthy = _VERDICTS[name] is Health.HEALTHY
                return HEALTHY if is_healthy else CopyHealth(_VERDICTS[name], f"{expression} holds")
        except BadInput as error:
            return CopyHealth(Health.UNKNOWN, f"{field}.{name} fails on it: {error}")
    return CopyHealth(Health.PROGRESSING, f"{rule.current} does not hold yet")


def _check_fields(expression: str, secrecy: Secrecy, obj: Object) -> None:
    """Raises if the expression names a hidden field, which would otherwise just seem unset."""
    for spelled in _FIELD.findall(expression):
        if secrecy.is_hidden(obj, ["".join(step) for step in _STEP.findall(spelled)]):
            raise BadInput(f"{spelled} comes from a Secret, so a rule may not read it")


def _group_and_kind(api_version: str, kind: str) -> tuple[str, str]:
    return api_version.rpartition("/")[0], kind
