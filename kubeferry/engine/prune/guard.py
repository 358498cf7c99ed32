"""The prune guard's rule for copies whose source is missing, though no watch saw it deleted.

That happens while a hub or a tenant is being restored. A few such copies are pruned. All are held
if there are many, if any holds data, or if any source disappeared because its CRD was deleted.
"""

from collections.abc import Collection

from kubeferry.engine.prune.copies import FoundCopy
from kubeferry.engine.prune.deletion import holds_data
from kubeferry.engine.prune.inventory import Inventory
from kubeferry.engine.snapshot.snapshot import Snapshot

#: More than this many, and more than half, is a mass deletion.
FEW = 20


def must_hold(
    snapshot: Snapshot, inventory: Inventory, policy: str, sourceless: Collection[FoundCopy]
) -> bool:
    """Whether to hold the policy's copies. `sourceless` has the copies of all policies."""
    own = [copy for copy in sourceless if copy.policy == policy]
    if _is_mass(own, inventory.copies_of(policy)):
        return True
    for cluster in {copy.target.cluster for copy in own}:
        there = [copy for copy in sourceless if copy.target.cluster == cluster]
        if _is_mass(there, inventory.copies[cluster]):
            return True
    return any(
        inventory.lost_its_crd(copy) or holds_data(snapshot, copy.target, copy.uid) for copy in own
    )


def _is_mass(lost: Collection[FoundCopy], among: Collection[FoundCopy]) -> bool:
    return len(lost) > max(FEW, len(among) / 2)
