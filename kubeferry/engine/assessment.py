"""Assesses a copy's health. Only a copy that is in sync can be Healthy."""

import time
from collections.abc import Iterator
from dataclasses import replace

from kubeferry.apis import marks
from kubeferry.apis.health import HEALTHY, CopyHealth, Health
from kubeferry.apis.records import Assessment, Record, State
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import ResourceType
from kubeferry.engine.apply import one_off
from kubeferry.engine.apply.ownership import AlreadyExists
from kubeferry.engine.changes import Action
from kubeferry.engine.inspection import Inspection, withheld
from kubeferry.engine.plan.plan import PlannedCopy
from kubeferry.engine.quoted_secrets import encoded_values
from kubeferry.engine.results import Result
from kubeferry.kinds import custom_health, health
from kubeferry.kinds.rules import is_custom, reports_health, rules_for
from kubeferry.kube.errors import Forbidden
from kubeferry.sdk.desired import FullCopy, HealthRule
from kubeferry.telemetry.redaction import container_values, mask, mask_strings, secret_values

_MAX_MESSAGE_LENGTH = 300
_NOT_READ = CopyHealth(Health.UNKNOWN, "its status has not been read since it changed")
_UNAVAILABLE_REASONS = ("ClusterNotReady", "ClusterSuspended", "ManagedByAnotherHub", "Unreachable")


def rule_to_follow(planned: PlannedCopy) -> HealthRule | None:
    """Returns the copy's health rule, or None if its status does not affect its health."""
    rule = planned.desired.health
    return rule if rule and (rule.assess or reports_health(planned.desired.target)) else None


def current(planned: PlannedCopy, record: Record | None) -> Assessment | None:
    """Returns the record's assessment, if neither the status nor the rule has changed since."""
    rule, found = planned.desired.health, record and record.is_observed and record.assessment
    if not (rule and found):
        return None
    if found.rule == rule.id:
        return found
    # Pods can only make a verdict worse, so the end of a rollout needs no read of a Healthy copy.
    if found.health.health is Health.HEALTHY and found.rule == rule.watching_pods().id:
        lasting = replace(found.health, recheck_in=None)
        return replace(found, rule=rule.id, health=lasting, expires_at=None)
    return None


def seconds_left(record: Record | None) -> float | None:
    """Returns how soon the record's assessment expires, if it does."""
    expires_at = record and record.assessment and record.assessment.expires_at
    return max(0, expires_at - time.time()) if expires_at else None


def assess(planned: PlannedCopy, inspection: Inspection, served: ResourceType) -> Assessment | None:
    if (rule := rule_to_follow(planned)) is None:
        return None
    target, obj, fields = inspection.target, inspection.obj, {}
    try:
        is_current = health.is_observed(obj)
        found = _apply_rule(rule, inspection, served)
        if found.message and is_custom(target.gvr) and obj.get("status"):
            found = _without_quoted_secrets(planned, found, rule, inspection, served)
    except KubeferryError as error:
        is_current, found = True, CopyHealth(Health.UNKNOWN, str(error))
    except Exception as error:
        # A custom resource's status can have any shape.
        message = f"its status cannot be judged ({type(error).__name__}); give it a health rule"
        is_current, found = True, CopyHealth(Health.UNKNOWN, message)
    if rule.is_aggregated and (aggregation := rules_for(target).aggregation):
        status = obj.get("status") or {}
        fields = {name: status[name] for name in aggregation.fields if name in status}
        fields["wanted"] = obj["spec"].get("replicas")
        is_current &= "observedGeneration" in status or "replicas" not in obj["spec"]
    # A user's rule cannot read secret values. Masking its message would let the user confirm a
    # guess at one.
    secrets = () if rule.assess else _secrets(planned, inspection)
    message = found.message and " ".join(mask(found.message, secrets).split())
    found = replace(found, message=message[:_MAX_MESSAGE_LENGTH])
    expires_at = time.time() + found.recheck_in if found.recheck_in else None
    return Assessment(rule.id, found, is_current, fields, expires_at)


def health_of(planned: PlannedCopy, result: Result) -> CopyHealth | None:
    if planned.desired.health is None:
        return None
    if planned.policy.suspended:
        return CopyHealth(Health.UNKNOWN, "it is not read while its policy is suspended")
    outcome, record, error = result.outcomes[result.policy], result.record, result.error
    needs_write = result.change.action is not Action.NONE
    if outcome.state is State.SYNCED and record is None:
        # Either a dry run found that the copy needs a write, or the member already has an object
        # that serves instead.
        return health.progressing("it lacks the current content") if needs_write else HEALTHY
    if outcome.state is State.SYNCED:
        if not rule_to_follow(planned) or one_off.has_succeeded(planned, record):
            return HEALTHY
        return found.health if (found := current(planned, record)) else _NOT_READ
    if outcome.reason in _UNAVAILABLE_REASONS:
        return CopyHealth(Health.UNKNOWN, outcome.message)
    if outcome.state is State.FAILED and (error is None or _is_refusal(error)):
        return health.degraded(outcome.message)
    return health.progressing(outcome.message)


def _secrets(planned: PlannedCopy, inspection: Inspection) -> Iterator[str]:
    yield from secret_values(inspection.obj)
    syncer = inspection.snapshot.syncers[planned.policy.ref]
    yield from syncer.secret_values(inspection.target)
    yield from encoded_values(syncer, [inspection.obj])
    if isinstance(planned.desired, FullCopy) and planned.desired.is_stored:
        # The manifest may be in a Secret, and an admission policy can quote a Pod's environment.
        yield from container_values(planned.desired.body)


def _without_quoted_secrets(
    planned: PlannedCopy,
    found: CopyHealth,
    rule: HealthRule,
    inspection: Inspection,
    served: ResourceType,
) -> CopyHealth:
    """Masks the values of Secrets that an operator has put in a custom resource's status."""
    values = inspection.secret_values(may_leave_namespace=not planned.policy.key.namespace)
    if values is None:
        return withheld(found)
    obj, message = inspection.obj, found.message
    if values and (status := mask_strings(obj["status"], values)) != obj["status"]:
        # A rule may shorten a message in the middle of a value, so it gets the masked status.
        again = _apply_rule(rule, replace(inspection, obj=obj | {"status": status}), served)
        message = again.message if again.health is found.health else message
    return replace(found, message=mask(message, values))


def _apply_rule(rule: HealthRule, inspection: Inspection, served: ResourceType) -> CopyHealth:
    obj, rules = inspection.obj, rules_for(inspection.target)
    if marks.is_terminating(obj):
        return health.progressing("it is being deleted")
    if not (judge := rule.assess or rules.health):
        return custom_health.judge(obj, has_status=served.has_status, age=inspection.moment.age)
    if not health.is_observed(obj):
        return health.progressing("its controller has not observed the last change")
    if rules.workload and not rule.assess:
        return inspection.of_workload(rules.workload, rule.watches_pods)
    if rules.has_storage_class and not rule.assess:
        return inspection.of_claim()
    return judge(obj)


def _is_refusal(error: KubeferryError) -> bool:
    """Whether the error needs a user to fix it, even if the write is retried meanwhile."""
    return not error.retryable or type(error) in (AlreadyExists, Forbidden)
