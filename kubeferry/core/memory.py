"""Tunes Python's garbage collector for the long-running processes."""

import gc

# With the default of 700, a large fleet's snapshot and connections are scanned too often.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000


def collect_less_often() -> None:
    """Call this after the imports. Objects that exist by then are never scanned again."""
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
