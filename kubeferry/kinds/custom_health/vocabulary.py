"""What operators mean by the words in their phases, reasons and condition types."""

import re
from enum import Enum, auto
from functools import lru_cache
from itertools import pairwise

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


class Meaning(Enum):
    FAILED = auto()
    PAUSED = auto()
    WAITING = auto()
    WORKING = auto()


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_FAILED = word_set("""
    fail fails failed failing failure failures error errors errored err exception fatal faulted
    degraded unhealthy stalled stuck broken crash crashed crashing backoff invalid terminal
    denied rejected refused forbidden unauthorized unauthenticated abort aborted conflict
    conflicted exceeded expired timeout timedout unrecoverable unsupported unschedulable
    misconfigured misconfiguration incompatible malformed bad lost red critical unable cannot
    unsuccessful unreachable cancelled canceled revoked corrupted corrupt dead notfound
    irreconcilable noncompliant
""")
_FAILED_PAIRS = frozenset(
    {("timed", "out"), ("back", "off"), ("rolled", "back"), ("could", "not")}
    | {("rollback", "complete"), ("non", "compliant")}
    | {("not", each) for each in word_set("found allowed permitted supported valid accepted")}
)
_PAUSED = word_set("paused suspended hibernated hibernating stopped halted disabled inactive")
#: Work that is under way. As a condition's type, each is bad news while it is true.
UNDER_WAY = word_set("""
    progressing progress inprogress reconciling pending waiting awaiting creating updating
    upgrading deleting terminating provisioning initializing initialising installing deploying
    starting restarting stopping issuing processing applying syncing migrating restoring
    recovering resizing rolling preparing configuring bootstrapping building queued retrying
    recoverable modifying scaling
""")
_WAITING = UNDER_WAY | word_set("""
    wait new init unknown unready unavailable notready incomplete partial partially outofsync
    unsynced outdated yellow down offline disconnected missing blocked submitted requested
    terminated deleted initial unbound inconclusive
""")
_WORKING = word_set("""
    ready available healthy succeeded success successful successfully complete completed done
    established synced synchronized reconciled accepted admitted programmed running active
    online up ok green bound deployed installed provisioned applied configured connected valid
    enforced compliant stable normal operational serving passed issued published insync
    finished
""")
_UNFINISHED = word_set("partial partially pending waiting awaiting delete scaling")
_LASTING = word_set("listening watching monitoring replicating streaming existing warning")
_NEGATIONS = word_set("no not non without")


@lru_cache(maxsize=4096)
def words_of(phrase: str) -> tuple[str, ...]:
    """Splits `TLSNotReady`, `TLS_NOT_READY` or a sentence into lower-case words."""
    return tuple(word.lower() for word in _WORD.findall(phrase))


def is_negated(phrase: str) -> bool:
    return not _NEGATIONS.isdisjoint(words_of(phrase))


@lru_cache(maxsize=4096)
def meaning_of(phrase: str) -> Meaning | None:
    words = words_of(phrase)
    pairs = list(pairwise(("", *words)))
    # `NoErrors` and `NotPaused` do not mean what their last word does.
    affirmed = {word for before, word in pairs if before not in _NEGATIONS}
    if words[:1] in (("waiting",), ("awaiting",), ("wait",)):
        return Meaning.WAITING
    if words[-1:] == ("free",):
        return None
    if affirmed & _FAILED or _FAILED_PAIRS.intersection(pairs):
        return Meaning.FAILED
    if affirmed & _PAUSED:
        return Meaning.PAUSED
    if is_negated(phrase):
        return Meaning.WAITING if _WORKING.intersection(words) or affirmed & _WAITING else None
    # The last word has the outcome, as in `ProvisioningSucceeded`.
    if words and words[-1] in _WORKING and not affirmed & _UNFINISHED:
        is_verb = words[-1] == "up" and words[0].endswith("ing")
        return Meaning.WAITING if is_verb else Meaning.WORKING
    if affirmed & (_WAITING | _UNFINISHED) or ("out", "of") in pairs:
        return Meaning.WAITING
    return Meaning.WORKING if affirmed & _WORKING else None


def is_activity(phrase: str) -> bool:
    """Whether a phase that is otherwise unknown names work, as `Rebalancing` does."""
    return any(word.endswith("ing") and word not in _LASTING for word in words_of(phrase))
