"""What happened to one workload's sources and copies, and which of it must not have.

The members share one etcd, so their resource versions order all events exactly.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from enum import Enum
from itertools import pairwise

#: The types of change after which there is no copy. It is LOST when its cluster is rebuilt.
GONE = ("DELETED", "LOST")


class LateWrite(Enum):
    """The writes that a holder who has lost its lease can still get through."""

    #: No precondition tells "not made yet" from "made and deleted since".
    CREATE = "ADDED"
    #: Redis has forgotten the lease, which its holder learns only at the next renewal.
    UPDATE = "MODIFIED"


@dataclass(frozen=True)
class Change:
    cluster: str
    name: str
    type: str
    version: int
    #: The edit that created the source, and the one that the copy shows.
    born: int
    edit: int
    seen_at: float = 0
    obj: dict = field(default_factory=dict, repr=False)

    def __str__(self):
        return f"{self.name} on {self.cluster}, at version {self.version},"


@dataclass(frozen=True)
class Excuse:
    late_writes: tuple[LateWrite, ...]
    since: float
    until: float

    def covers(self, change):
        is_late = any(each.value == change.type for each in self.late_writes)
        return is_late and self.since <= change.seen_at <= self.until


@dataclass(frozen=True)
class Restore:
    """The sources went back to older edits, so their copies have to."""

    version: int
    edits: set[int]
    #: The first edit made after the restore.
    next_edit: int

    def covers(self, change, newest):
        is_restored = change.version > self.version and change.edit in self.edits
        return is_restored and newest < self.next_edit


@dataclass(frozen=True)
class PassedWait:
    """A run of `status --wait` that succeeded, between two versions."""

    since: int
    until: int
    members: tuple[str, ...]
    #: By name, the `born` and `edit` of each source just before the run.
    sources: dict[str, tuple[int, int]]


@dataclass
class History:
    changes: list[Change] = field(default_factory=list)
    excuses: list[Excuse] = field(default_factory=list)
    restores: list[Restore] = field(default_factory=list)
    waits: list[PassedWait] = field(default_factory=list)
    #: By the edit that created a source: a version at which nobody had asked to delete it yet.
    lived_until: dict[int, int] = field(default_factory=dict)
    #: Changes up to this version are the state that the seed found.
    began: int = 0

    def violations(self):
        return self.unasked_deletions() + self.reversals() + self.false_passes()

    def unasked_deletions(self):
        return [
            f"{change} was deleted unasked"
            for change in self.changes
            if change.type == "DELETED" and not self._is_asked_to_go(change.born, change.version)
        ]

    def reversals(self):
        return [
            f"{change} went back from edit {newest} to {change.edit}"
            for change, newest in self.steps_back()
            if not any(excuse.covers(change) for excuse in self.excuses)
        ]

    def steps_back(self):
        for before, change in self.steps():
            is_restored = any(each.covers(change, before.edit) for each in self.restores)
            if change.edit < before.edit and not is_restored:
                yield change, before.edit

    def steps(self):
        """Each change of a copy but its first, after the change before it."""
        for changes in self._by_copy().values():
            yield from pairwise(changes)

    def false_passes(self):
        copies = self._by_copy()
        names = {name for _, name in copies}
        return [
            f"status --wait passed at version {wait.until}, with {name} on {member} out of sync"
            for wait in self.waits
            for member in wait.members
            for name in sorted(names | wait.sources.keys())
            if not self._was_in_step(wait, name, copies.get((member, name), []))
        ]

    def _was_in_step(self, wait, name, changes):
        """The workload goes on during a wait, so one moment of being in sync is enough."""
        at_start = [each for each in changes if each.version <= wait.since][-1:] or [None]
        during = [each for each in changes if wait.since < each.version <= wait.until]
        states = [each if each and each.type not in GONE else None for each in at_start + during]
        if name not in wait.sources:
            return None in states or any(each.born != states[0].born for each in states)
        born, edit = wait.sources[name]
        if None in states and self._is_asked_to_go(born, wait.until + 1):
            return True
        shown = (each.edit for each in states if each)
        return any(each >= edit and not self._is_undone(each, wait.since) for each in shown)

    def _is_undone(self, edit, version):
        """An edit that a restore has undone has the higher number, but is out of date."""
        earlier = (each for each in self.restores if each.version <= version)
        return any(edit < each.next_edit and edit not in each.edits for each in earlier)

    def _is_asked_to_go(self, born, version):
        return self.lived_until.get(born, math.inf) < version

    def _by_copy(self):
        copies = defaultdict(list)
        for change in sorted(self.changes, key=lambda change: change.version):
            copies[change.cluster, change.name].append(change)
        return copies


def differences(sources, copies):
    """`sources` maps names to contents. `copies` has pairs, as a name may be there twice."""
    found = [name for name, _ in copies]
    return [
        *(f"{name} has no copy" for name in sources if name not in found),
        *(f"{name} has no source" for name in found if name not in sources),
        *(f"{name} has several copies" for name in sources if found.count(name) > 1),
        *(
            f"{name} holds {held}, and its source {sources[name]}"
            for name, held in copies
            if sources.get(name, held) != held
        ),
    ]
