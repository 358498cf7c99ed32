"""What was done to a copy, or would be in a dry run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum

from kubeferry.api.keys import Object
from kubeferry.engine.contests import Contests
from kubeferry.engine.readahead import ReadAhead


class Action(StrEnum):
    NONE = "in step"
    CREATE = "created"
    UPDATE = "updated"
    ADOPT = "adopted"
    RECREATE = "recreated"
    DELETE = "deleted"
    ORPHAN = "orphaned"


@dataclass(frozen=True)
class Change:
    action: Action
    before: Object | None = field(default=None, repr=False)
    after: Object | None = field(default=None, repr=False)
    #: Seconds until there is more to do.
    due_in: float | None = None


@dataclass(frozen=True)
class Mode:
    #: Called before each write, and raises if the right to write has lapsed.
    guard: Callable[[], None] = lambda: None
    dry_run: bool = False
    contests: Contests = field(default_factory=Contests)
    #: The clusters on which a copy may go although its source, or its policy, is missing.
    cleared: frozenset[str] = frozenset()
    strays: frozenset[str] = frozenset()
    ahead: ReadAhead = field(default_factory=ReadAhead)


DRY_RUN = Mode(dry_run=True)
