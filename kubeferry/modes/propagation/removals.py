"""Compares a policy's manifests with those that its status has recorded."""

from kubeferry.apis import marks
from kubeferry.apis.removals import ManifestRecord, Objects, hash_of
from kubeferry.core.removals import category_of, confirmation
from kubeferry.modes.propagation.manifests import ManifestSet, Store
from kubeferry.sdk.checks import Checks


def record_of(checks: Checks, manifests: ManifestSet) -> ManifestRecord:
    """Returns what the status is to record.

    Each worker computes this itself, so a removal is held before the policy's controller sees it.
    """
    stored = checks.policy.status.get("accepted", {}).get("manifests", {})
    record = ManifestRecord.load(stored, "status.accepted.manifests")
    stores = manifests.stores
    # An invalid policy deletes nothing, and may not know all of its objects.
    if checks.problems and record.stores:
        return record
    is_current = record.digest == manifests.digest
    if is_current and not record.held:
        return record
    confirmed = [each.id for each in stores if _is_confirmed(each)]
    if is_current:
        return record.released(confirmed)
    return record.updated({each.id: _objects(each) for each in stores}, confirmed, manifests.digest)


def _objects(store: Store) -> Objects:
    return {hash_of(name): category_of(each.load().body) for name, each in store.sources.items()}


def _is_confirmed(store: Store) -> bool:
    value = marks.annotations(store.obj).get(marks.PRUNE_CONFIRMED)
    return value is not None and value == confirmation(store.obj)
