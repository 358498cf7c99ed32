"""Tracks which of a policy's selectors are known not to be typos.

A selector is accepted once it has matched something, or once it is certain that it would prune no
copy. It stays accepted if it later matches nothing, because relabelling objects is not a typo. The
list is in the policy's status, so it survives the loss of Redis.
"""

from collections.abc import Iterable
from contextlib import suppress

from kubeferry.core.errors import KubeferryError
from kubeferry.engine.plan.reader import Reader
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.sdk.checks import Selector
from kubeferry.sdk.full_syncer import FullSyncer


def matching(snapshot: Snapshot, syncer: FullSyncer) -> list[Selector]:
    """Returns the new selectors that match something. A selector whose read fails stays new."""
    found, read = [], Reader(snapshot)
    for selector in syncer.new_selectors:
        with suppress(KubeferryError):
            if selector.matches(read):
                found.append(selector)
    return found


def accepted(syncer: FullSyncer, newly: Iterable[Selector]) -> list[str]:
    """Returns the digests of the accepted selectors, including `newly`."""
    still_new = {each.id for each in syncer.new_selectors} - {each.id for each in newly}
    digests = {each.id for each in syncer.checks.selectors} - still_new
    if still_new or syncer.checks.problems:
        # Keep the earlier selectors accepted, in case the edit is reverted.
        digests.update(syncer.policy.status.get("accepted", {}).get("selectors", ()))
    return sorted(digests)
