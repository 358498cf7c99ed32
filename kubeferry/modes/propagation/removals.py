"""Compares a policy's manifests with those that its status has recorded."""

from dataclasses import replace

from kubeferry.apis import marks
from kubeferry.apis.keep import keep_annotation
from kubeferry.apis.removals import ManifestRecord, StoreRecord, hash_of
from kubeferry.core.removals import category_of, confirmation
from kubeferry.modes.propagation.contents import Contents
from kubeferry.modes.propagation.manifests import ManifestSet, ManifestStore
from kubeferry.modes.propagation.sources import Origin
from kubeferry.sdk.checks import Checks

_ROLLED_BACK_TO = "the revision that was rolled back to"


def record_of(
    checks: Checks, manifests: ManifestSet, rolled_back_to: Contents | None
) -> ManifestRecord:
    """Returns the record of the manifests for the policy's status.

    Each worker computes this itself, so a removal is held before the policy's controller sees it.
    """
    stored = checks.policy.status.get("accepted", {}).get("manifests", {})
    record = ManifestRecord.load(stored, "status.accepted.manifests")
    # An invalid policy deletes nothing, and may not know all of its objects.
    if checks.problems and record.stores:
        return record
    is_current = record.digest == manifests.digest
    if is_current and not record.held:
        return record
    confirmed = {each.id for each in manifests.stores if _is_confirmed(each, record)}
    confirmed |= {_ROLLED_BACK_TO} if confirmed else set()
    if is_current:
        return record.released(confirmed)
    if rolled_back_to:
        record = replace(record, stores=(_running(rolled_back_to, record),))
    stores, kept = {}, set[str]()
    for store in manifests.stores:
        objects = {}
        for source_id, source in store.sources.items():
            name, body = hash_of(source_id), source.load().body
            objects[name] = category_of(body)
            if keep_annotation(body):
                kept.add(name)
        outdated = "" if store.id in confirmed else _annotation(store)
        stores[store.id] = StoreRecord.of(store.id, objects, outdated)
    in_order = [stores[name] for name in sorted(stores)]
    return replace(record.updated(in_order, kept, confirmed), digest=manifests.digest)


def _running(revision: Contents, record: ManifestRecord) -> StoreRecord:
    """After a rollback, new manifests are compared with this revision, not the failed one."""
    objects = {
        hash_of(name): category_of(each.load().body)
        for name, each in revision.stored.items()
        if each.origin is Origin.MANIFEST
    }
    return replace(StoreRecord.of(_ROLLED_BACK_TO, objects, ""), held=" ".join(record.held))


def _is_confirmed(store: ManifestStore, record: ManifestRecord) -> bool:
    """Whether the store's annotation confirms the removal.

    Tools that update the store leave the annotation in place, so each value counts only once.
    """
    value = _annotation(store)
    is_outdated = any((each.store, each.outdated) == (store.id, value) for each in record.stores)
    return bool(value) and not is_outdated and value == confirmation(store.obj)


def _annotation(store: ManifestStore) -> str:
    return marks.annotations(store.obj).get(marks.PRUNE_CONFIRMED, "")[:64]
