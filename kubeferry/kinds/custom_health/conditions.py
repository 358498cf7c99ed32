"""Reads one list of conditions by the usual conventions."""

from collections.abc import Iterator

from kubeferry.apis.health import CopyHealth, Health
from kubeferry.kinds.custom_health.status import Condition, stale
from kubeferry.kinds.custom_health.vocabulary import (
    UNDER_WAY,
    Meaning,
    is_negated,
    meaning_of,
    word_set,
    words_of,
)

#: Types that sum up the others.
_SUMMARIES = word_set("ready available healthy succeeded")
#: Types about the whole object. One that is not true counts even beside a true summary.
_ESSENTIAL = _SUMMARIES | word_set(
    "synced reconciled accepted programmed established applied deployed"
)
#: If one of these is false, the controller has decided, and waiting will not help.
_DECISIONS = word_set("accepted admitted valid validated")
#: Last words of steps that must be true, but do not show that the object works.
_STEPS = word_set("""
    initialized created scheduled validated resolved refs approved registered launched satisfied
    reachable verified updated date
""")
#: Last words of types that are often false while all is well.
_OPTIONAL = word_set("active running up")
_PHASES = (UNDER_WAY - {"progressing", "reconciling"}) | {"running"}
_NOT_NEEDED = word_set("disabled skipped required needed applicable configured enabled requested")


def read_conditions(conditions: list[Condition], generation: int) -> Iterator[CopyHealth]:
    """Yields what each condition says, with the summaries first."""
    is_summed_up = any(
        _name(each) in _SUMMARIES and each.is_true and not each.is_stale(generation)
        for each in conditions
    )
    has_current = any((each.generation or 0) >= generation for each in conditions)
    # Some controllers add a true condition for each phase, and never make one false.
    is_log = all(each.is_true for each in conditions)
    ready_at = max((each.time for each in conditions if _name(each) in _SUMMARIES), default="")
    for each in sorted(conditions, key=lambda each: _name(each) not in _SUMMARIES):
        if is_log and _name(each) in _PHASES and "" < each.time < ready_at:
            continue
        if (health := _health_of(each, is_summed_up)) is None:
            continue
        if not each.is_stale(generation):
            yield CopyHealth(health, each.sentence)
        elif _name(each) in _SUMMARIES or not has_current:
            # Otherwise, the controller has seen this generation and left that condition behind.
            yield stale(each.type)


def _name(condition: Condition) -> str:
    return condition.type.rpartition("/")[2].lower()


def _health_of(condition: Condition, is_summed_up: bool) -> Health | None:
    name = condition.type.rpartition("/")[2]
    words, meaning = words_of(name), meaning_of(name)
    if not words or words[-1] in ("warning", "warnings", "disabled"):
        return None
    if meaning is Meaning.FAILED:
        is_advice = condition.severity in ("info", "warning")
        return Health.DEGRADED if condition.is_true and not is_advice else None
    if meaning is Meaning.PAUSED:
        return Health.UNCHECKED if condition.is_true else None
    if words[:2] in (("scaling", "active"), ("scaling", "limited")):
        # These two repeat an HPA's conditions, which stay true at rest.
        return None
    if meaning is Meaning.WAITING:
        return _of_activity(condition, words)
    if words[-2:] in (("update", "available"), ("upgrade", "available")):
        return None
    is_positive = meaning is Meaning.WORKING and not is_negated(name)
    if condition.is_true:
        return _of_true(condition, words) if is_positive else None
    if condition.status == "degraded":
        return Health.DEGRADED
    if _name(condition) in _ESSENTIAL | _DECISIONS:
        return _of_unmet(condition)
    if condition.severity == "info" and is_summed_up:
        return None
    reason = meaning_of(condition.reason)
    if reason is Meaning.FAILED and condition.status == "false":
        # An optional part that is absent is often reported as `NotFound` or `NotSupported`.
        is_minor = condition.severity == "warning" or is_negated(condition.reason)
        return None if is_summed_up and is_minor else _of_unmet(condition)
    is_needed = (is_positive or words[-1] in _STEPS) and words[-1] not in _OPTIONAL
    if not is_needed or _NOT_NEEDED.intersection(words_of(condition.reason)[-1:]):
        return None
    is_pending = condition.status == "false" and UNDER_WAY.intersection(words_of(condition.reason))
    return _of_unmet(condition) if is_pending or not is_summed_up else None


def _of_true(condition: Condition, words: tuple[str, ...]) -> Health | None:
    reason = meaning_of(condition.reason)
    if reason is Meaning.FAILED and not is_negated(condition.reason):
        return Health.DEGRADED
    if words == ("running",) and "running" in words_of(condition.reason):
        # A job or a reconciliation that is running has no outcome yet.
        return Health.PROGRESSING if "job" in words_of(condition.reason) else None
    if words_of(condition.reason)[-1:] in (("progressing",), ("progress",), ("pending",)):
        return Health.PROGRESSING
    # That a part is valid or configured says nothing about the whole.
    is_partial = words[1:] and words[-1] in ("valid", "configured", "accepted", "active", "bound")
    return None if is_partial else Health.HEALTHY


def _of_activity(condition: Condition, words: tuple[str, ...]) -> Health | None:
    """Reads a type such as Progressing, Upgrading or NotReady."""
    reason = meaning_of(condition.reason)
    if not condition.is_true:
        has_given_up = words == ("progressing",) and reason is Meaning.FAILED
        return Health.DEGRADED if has_given_up else None
    if UNDER_WAY.isdisjoint(words):
        is_about_readiness = words[-1] in _SUMMARIES | {"unready", "unavailable"}
        return _of_unmet(condition) if is_about_readiness and words[0] != "new" else None
    # As on a Deployment, Progressing may stay true after the work is done.
    is_done = reason is Meaning.WORKING and "running" not in words_of(condition.reason)
    return None if is_done else Health.PROGRESSING


def _of_unmet(condition: Condition) -> Health:
    """Tells a failure from a wait. In doubt it is a wait, because a failure ends a rollout."""
    reason = meaning_of(condition.reason)
    if condition.status == "unknown" or condition.severity == "info":
        return Health.PROGRESSING
    if condition.severity == "error" or Meaning.FAILED in (reason, meaning_of(condition.status)):
        return Health.DEGRADED
    if reason is Meaning.PAUSED and not _SUMMARIES.intersection(words_of(condition.type)):
        return Health.UNCHECKED
    if UNDER_WAY.intersection(words_of(condition.reason)):
        return Health.PROGRESSING
    is_waiting = reason is Meaning.WAITING and not is_negated(condition.reason)
    is_refused = _name(condition) in _DECISIONS and not is_waiting
    # Names in a message can be any word, such as `error-pages`.
    prose = " ".join(filter(str.isalpha, condition.message.replace(":", " ").split()))
    has_failed = is_refused or meaning_of(prose) is Meaning.FAILED
    return Health.DEGRADED if has_failed else Health.PROGRESSING
