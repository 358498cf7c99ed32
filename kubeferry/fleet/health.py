"""Assesses objects from a file with the rules that the workers use. It needs no cluster."""

from collections.abc import Sequence
from dataclasses import replace

from kubeferry.apis import marks
from kubeferry.apis.health import HEALTH_RULES, HEALTHY, CopyHealth, Health
from kubeferry.apis.model import schema_of
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import GVR, Object
from kubeferry.kinds import custom_health, health
from kubeferry.kinds.rules import RULES, is_custom
from kubeferry.modes.propagation import hub_rules
from kubeferry.modes.propagation.health import HealthRules
from kubeferry.modes.propagation.types import PropagationSpec
from kubeferry.modes.propagation.types.health import CustomHealth, HealthSpec
from kubeferry.telemetry.redaction import mask, secret_values

_POLICY_KINDS = ("Propagation", "ClusterPropagation")
_BLANK_SPEC = {"manifests": [{"kind": "Secret", "name": "any"}], "placement": {"clusters": ["any"]}}
_LONGEST_MESSAGE = 300


def rules_in(located: Sequence[tuple[str, Object]]) -> HealthRules:
    """Returns the rules of the policy and of the hub's ConfigMap among these objects."""
    policies = [(where, obj) for where, obj in located if obj["kind"] in _POLICY_KINDS]
    if policies[1:]:
        raise BadInput(f"{policies[1][0]}: --rules takes one policy, and this is a second")
    of_hub = [
        _hub_data(where, obj)
        for where, obj in located
        if (obj["kind"], obj["metadata"]["name"]) == ("ConfigMap", HEALTH_RULES.name)
    ]
    if located and not (policies or of_hub):
        raise BadInput(
            f"{located[0][0]}: --rules needs a Propagation, a ClusterPropagation "
            f"or the ConfigMap {HEALTH_RULES.name}"
        )
    where, policy = policies[0] if policies else ("", {})
    try:
        spec = replace(PropagationSpec.load(_BLANK_SPEC), health=_health_spec(policy))
        rules = HealthRules(spec, of_hub[-1] if of_hub else {})
        for problem in rules.problems():
            raise BadInput(problem.message)
    except BadInput as error:
        raise BadInput(f"{where}: {error}") from None
    return rules


def _hub_data(where: str, configmap: Object) -> dict[str, str]:
    data = configmap.get("data") or {}
    if not (isinstance(data, dict) and all(isinstance(each, str) for each in data.values())):
        raise BadInput(f"{where}: each entry of data must be a string")
    for rule in hub_rules.parse(data):
        if isinstance(rule, hub_rules.InvalidRule):
            raise BadInput(f"{where}: {rule.message}")
    return data


def _health_spec(policy: Object) -> HealthSpec:
    """Only `spec.health` is read, so that a rule can be tried before its policy is complete."""
    spec = policy.get("spec") or {}
    if not isinstance(spec, dict):
        raise BadInput("spec must be a mapping")
    written = spec.get("health") or {}
    loaded = HealthSpec.load(written, "spec.health")
    # No API server has checked this policy, and a misspelled `failed` would change the result.
    parts = [("spec.health", written, HealthSpec)] + [
        (f"spec.health.rules[{number}]", rule, CustomHealth)
        for number, rule in enumerate(written.get("rules") or ())
    ]
    for path, part, model in parts:
        if unknown := part.keys() - {each.data_key for each in schema_of(model).fields.values()}:
            raise BadInput(f"{path}.{min(unknown)}: unknown field")
    return replace(loaded, enabled=True)


def report(obj: Object, rules: HealthRules) -> Object:
    try:
        found = _assess(obj, rules)
    except (AttributeError, KeyError, TypeError, ValueError):
        found = CopyHealth(Health.UNKNOWN, f"it is not a valid {obj['kind']}")
    return {
        "apiVersion": obj["apiVersion"],
        "kind": obj["kind"],
        "namespace": obj["metadata"].get("namespace", ""),
        "name": obj["metadata"]["name"],
        "health": found.health.value,
        "message": " ".join(mask(found.message, secret_values(obj)).split())[:_LONGEST_MESSAGE],
    }


def _assess(obj: Object, rules: HealthRules) -> CopyHealth:
    group, _, version = obj["apiVersion"].rpartition("/")
    kind = obj["kind"].lower()
    # There is no discovery to ask, but the built-in kinds that have a check have regular plurals.
    gvr = GVR(group, version, kind + ("es" if kind.endswith("s") else "s"))
    rule = rules.for_body(obj)
    own = rule.assess if rule else None
    check = own or (RULES[gvr.type].health if gvr.type in RULES else None)
    if check is None and not is_custom(gvr):
        return HEALTHY
    if marks.is_terminating(obj):
        return health.progressing("it is being deleted")
    if check is None:
        return custom_health.judge(obj, has_status=True, age=None)
    if not health.is_observed(obj):
        return health.progressing("its controller has not observed the last change")
    return check(obj if own else {"spec": {}} | obj)
