"""Turns a policy's `health` into the rule for each of its copies."""

import re
from collections.abc import Iterator
from functools import partial

from kubeferry.apis.health import HEALTHY, CopyHealth, Health
from kubeferry.core import cel
from kubeferry.core.errors import BadInput
from kubeferry.core.hashing import digest
from kubeferry.core.keys import Object
from kubeferry.modes.propagation.secrecy import Secrecy
from kubeferry.modes.propagation.types import CustomHealth, PropagationSpec
from kubeferry.sdk.checks import Problem
from kubeferry.sdk.desired import HealthRule

_VERDICTS = {"inProgress": Health.PROGRESSING, "failed": Health.DEGRADED, "current": Health.HEALTHY}
# A field reference in an expression: `spec.size`, `spec.?size` or `spec['size']`.
_FIELD = re.compile(r"""(?<![\w.?])\w+(?:\.\??\w++(?!\()|\[\??(?:\d+|'[^']*'|"[^"]*")\])*""")
_STEP = re.compile(r"""(\w+)|"([^"]*)"|'([^']*)'""")


class HealthRules:
    def __init__(self, spec: PropagationSpec) -> None:
        self._spec = spec
        is_aggregated = spec.source_status == "Aggregate"
        self._built_in = HealthRule("a" if is_aggregated else "", is_aggregated=is_aggregated)
        self._custom: dict[tuple[str, str, bool], HealthRule] = {}
        for number, rule in enumerate(spec.health.rules_):
            kind = _group_and_kind(rule.api_version, rule.kind)
            for from_secret in (False, True):
                assess = partial(_assess, f"spec.health.rules[{number}]", rule, from_secret)
                rule_id = digest([number, rule, is_aggregated, from_secret])
                custom = HealthRule(rule_id, assess, is_aggregated)
                self._custom.setdefault((*kind, from_secret), custom)

    def for_body(self, body: Object, from_secret: bool = False) -> HealthRule | None:
        """`from_secret`: the body's manifest is in a Secret."""
        if not self._spec.health.enabled:
            return None
        kind = _group_and_kind(body["apiVersion"], body["kind"])
        return self._custom.get((*kind, from_secret), self._built_in)

    def problems(self) -> Iterator[Problem]:
        for number, rule in enumerate(self._spec.health.rules_):
            for name, expression in _expressions(rule):
                if error := cel.compile_error(expression):
                    message = f"spec.health.rules[{number}].{name} does not compile: {error}"
                    yield Problem("InvalidHealthRule", message)
        if self._built_in.is_aggregated and not self._spec.health.enabled:
            yield Problem("InvalidSpec", "spec.sourceStatus: Aggregate needs spec.health.enabled")

    def warnings(self, placed: set[tuple[str, str]]) -> Iterator[str]:
        """`placed` has the apiVersion and kind of everything that the policy places."""
        kinds = {_group_and_kind(*each) for each in placed}
        for number, rule in enumerate(self._spec.health.rules_):
            if _group_and_kind(rule.api_version, rule.kind) not in kinds:
                yield f"spec.health.rules[{number}]: the policy places no {rule.kind}"


def _assess(field: str, rule: CustomHealth, from_secret: bool, obj: Object) -> CopyHealth:
    secrecy = Secrecy.of(obj, from_secret)
    visible = secrecy.visible(obj) if secrecy else obj
    for name, expression in _expressions(rule):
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


def _expressions(rule: CustomHealth) -> Iterator[tuple[str, str]]:
    given = zip(_VERDICTS, (rule.in_progress, rule.failed, rule.current), strict=True)
    return ((name, expression) for name, expression in given if expression)


def _group_and_kind(api_version: str, kind: str) -> tuple[str, str]:
    return api_version.rpartition("/")[0], kind
