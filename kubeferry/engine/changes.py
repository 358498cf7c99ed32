"""The options that govern a write, and the change that it made or would make in a dry run."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum

from kubeferry.apis.records import Permits
from kubeferry.core.keys import Object
from kubeferry.engine.fights import RepeatLimiter
from kubeferry.engine.plan.readahead import ReadAhead


class Action(StrEnum):
    NONE = "in sync"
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
    #: Seconds until the copy must be reconciled again, such as when its prune delay ends.
    due_in: float | None = None
    #: Why the copy was pruned, or whose drift was repaired. It goes into an Event on the policy.
    cause: str = ""


@dataclass(frozen=True)
class WriteOptions:
    #: Called before each write. Raises if the worker has lost its lease on the key.
    check_lease: Callable[[], None] = lambda: None
    dry_run: bool = False
    repeats: RepeatLimiter = field(default_factory=RepeatLimiter)
    permits: Permits = field(default_factory=Permits)
    ahead: ReadAhead = field(default_factory=ReadAhead)
    #: When the key was enqueued, by the monotonic clock. A deletion check ignores older lists.
    enqueued_at: float = math.inf
    #: The source or its policy is new, so a copy is created without a GET first.
    is_new: bool = False


DRY_RUN = WriteOptions(dry_run=True)
