"""What happened to sources and copies, and which of it must not have.

A sandbox's clusters share one etcd, so their resource versions order all events exactly.
"""

import math
from dataclasses import dataclass, field
from enum import Enum


class Slip(Enum):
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

    def __str__(self):
        return f"{self.name} on {self.cluster}, at version {self.version},"


@dataclass(frozen=True)
class Excuse:
    slips: tuple[Slip, ...]
    since: float
    until: float

    def covers(self, change):
        is_slip = any(slip.value == change.type for slip in self.slips)
        return is_slip and self.since <= change.seen_at <= self.until


@dataclass
class History:
    changes: list[Change] = field(default_factory=list)
    excuses: list[Excuse] = field(default_factory=list)
    #: By the edit that created a source: a version at which nobody had asked to delete it yet.
    lived_until: dict[int, int] = field(default_factory=dict)

    def violations(self):
        deleted = [
            f"{change} was deleted while its source lived"
            for change in self.changes
            if change.type == "DELETED"
            and change.version <= self.lived_until.get(change.born, math.inf)
        ]
        return deleted + [
            f"{change} went back from edit {newest} to {change.edit}"
            for change, newest in self.steps_back()
            if not any(excuse.covers(change) for excuse in self.excuses)
        ]

    def steps_back(self):
        shown = {}
        for change in sorted(self.changes, key=lambda change: change.version):
            copy = change.cluster, change.name
            if change.edit < shown.get(copy, 0):
                yield change, shown[copy]
            shown[copy] = change.edit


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
