"""Reads the fields of a status, other than its conditions, by the usual conventions."""

import re
from collections.abc import Iterator

from kubeferry.apis.health import CopyHealth, Health
from kubeferry.core.keys import Object
from kubeferry.kinds.custom_health.status import items, mapping, number, text, values_at
from kubeferry.kinds.custom_health.vocabulary import (
    UNDER_WAY,
    Meaning,
    is_activity,
    meaning_of,
    word_set,
    words_of,
)

STATES = word_set("phase stage state status health")
_FLAGS = word_set("ready healthy available readytouse isready synced succeeded success valid")
_ERRORS = re.compile(
    r"(validation|reconcile|reconciliation|sync|terminal)?(errors?|err|failure)(message|msg|reason)?"
)
_DETAILS = ("message", "reason", "description", "msg", "details", "errorMessage", "error")
#: Last words of kinds that run to an end, so that Running is not yet success.
_RUNS = word_set("job run backup restore workflow migration build snapshot")
_WANTED = (
    *("status.desiredReplicas", "status.desiredNumberScheduled", "spec.replicas"),
    *("status.replicas", "spec.instances", "status.instances"),
)
_READY = ("readyReplicas", "availableReplicas", "numberReady", "numberAvailable", "readyInstances")
_UPDATED = ("updatedReplicas", "updatedNumberScheduled", "upToDateReplicas", "upToDateNodes")
_FRACTION = re.compile(r"(\d{1,9})/(\d{1,9})")
_HEALTH = {
    Meaning.FAILED: Health.DEGRADED,
    Meaning.PAUSED: Health.UNCHECKED,
    Meaning.WAITING: Health.PROGRESSING,
    Meaning.WORKING: Health.HEALTHY,
}


def read_field(name: str, parent: Object, kind: str, is_top: bool) -> CopyHealth | None:
    value, lower = parent[name], text(name).lower()
    if _ERRORS.fullmatch(lower):
        error = _error_in(value)
        return CopyHealth(Health.DEGRADED, f"{name}: {error}") if error else None
    state, last_word = text(value), "".join(words_of(text(name))[-1:])
    is_flag = lower in _FLAGS or (lower in STATES and is_top)
    if is_flag and state.lower() in ("true", "false"):
        return _met(state.lower() == "true", f"{name} is {state}")
    if (is_flag or last_word in ("replicas", "ready")) and (counts := _FRACTION.fullmatch(state)):
        return _met(int(counts[1]) >= int(counts[2]), f"{name} is {state}")
    if value is True and is_top and _names_work(text(name)):
        return CopyHealth(Health.PROGRESSING, f"{name} is true")
    if not isinstance(value, str) or (last_word not in STATES and lower != "result"):
        return None
    if (health := _of_state(state, kind, is_top and lower in STATES)) is None:
        return None
    if lower not in STATES and health is Health.UNCHECKED:
        # A feature is turned off, as in `backupStatus: Disabled`.
        return None
    details = (text(parent.get(each)) for each in (f"{name}Message", f"{name}Reason", *_DETAILS))
    parts = (f"{name} is {state}", next(filter(None, details), ""))
    return CopyHealth(health, ": ".join(filter(None, parts)))


def _names_work(flag: str) -> bool:
    """Whether a flag is like `upgrading` or `isRollingUpdate`, and unlike `scalingEnabled`."""
    words = [word for word in words_of(flag) if word not in ("is", "update", "restart")]
    return words[-2:] == ["in", "progress"] or (len(words) == 1 and words[0] in UNDER_WAY)


def _met(is_met: bool, message: str) -> CopyHealth:
    return CopyHealth(Health.HEALTHY if is_met else Health.PROGRESSING, message)


def _of_state(state: str, kind: str, is_main: bool) -> Health | None:
    # What follows a colon is a message.
    state = state.partition(":")[0]
    meaning, words = meaning_of(state), words_of(state)
    if words == ("running",) and not _RUNS.isdisjoint(words_of(kind)[-1:]):
        return Health.PROGRESSING
    if not is_main:
        return _HEALTH[meaning] if meaning and words != ("unknown",) else None
    if words[:2] == ("ready", "to") and words[2:] != ("use",):
        return Health.PROGRESSING
    if meaning is None and is_activity(state):
        return Health.PROGRESSING
    return _HEALTH[meaning] if meaning else None


def _error_in(value: object) -> str:
    if isinstance(value, list):
        value = value[0] if value else ""
    if isinstance(value, dict):
        value = next(filter(None, (text(value.get(each)) for each in _DETAILS)), "")
    # A number is a count of past errors.
    error = text(value) if isinstance(value, str) or value is True else ""
    is_placeholder = error.lower() in ("none", "nil", "<nil>", "null", "ok", "false", "no error")
    return "" if is_placeholder or error.isdecimal() else error


def read_counters(obj: Object) -> Iterator[CopyHealth]:
    """Compares replica counters that are named as in the built-in workloads."""
    status = mapping(obj.get("status"))
    given = (each for path in _WANTED for each in values_at(obj, path))
    if (wanted := number(next(given, None))) is None:
        return
    strategy = mapping(mapping(obj.get("spec")).get("updateStrategy"))
    is_partitioned = any(mapping(each).get("partition") for each in (strategy, *items(strategy)))
    for name in _UPDATED:
        count = number(status.get(name))
        if count is not None and count < wanted and not is_partitioned:
            yield CopyHealth(Health.PROGRESSING, f"{name} is {count} of {wanted}")
    for name in _READY:
        if (count := number(status.get(name))) is not None:
            yield _met(count >= wanted, f"{name} is {count} of {wanted}")
    if count := number(status.get("unavailableReplicas")):
        yield CopyHealth(Health.PROGRESSING, f"unavailableReplicas is {count}")
