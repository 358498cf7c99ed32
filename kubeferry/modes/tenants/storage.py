"""Copies a tenant's PVCs to the host, and their PVs and StorageClasses back to the tenant."""

from collections.abc import Iterator

from kubeferry.apis import marks
from kubeferry.apis.selectors import LabelSelector, Scope
from kubeferry.core.keys import CLAIMS, STORAGE_CLASSES, VOLUMES, Key, Object
from kubeferry.kinds.portable import portable
from kubeferry.kinds.rules import rules_for
from kubeferry.modes.tenants.tenancy import Tenancy
from kubeferry.sdk.context import Read
from kubeferry.sdk.desired import Desired, FullCopy, RequeueAfter, Skip, Warn
from kubeferry.sdk.full_syncer import FullSyncer
from kubeferry.sdk.write_back import CopyObservation, Enqueue, Patch, SetStatus, SourceAction

_COPIED_FIELDS = ("capacity", "accessModes", "volumeMode", "storageClassName")
_NOT_TENANTS_VOLUME = Skip("NotSelected", "it is not bound to one of the tenant's PVCs")
_VOLUME_SECONDS = 1


def pvc_copy(tenancy: Tenancy, key: Key, source: Object, read: Read) -> Iterator[Desired]:
    """Yields the host's copy of a tenant's PVC."""
    target = tenancy.target(key)
    if source["spec"].get("volumeName"):
        # A bound PVC must already have its copy. A new copy would get an empty volume, which must
        # not stand in for lost data.
        live = read(target)
        if not live or marks.source_uid(live) != source["metadata"]["uid"]:
            message = "it names a volume that the host has not given it; create a PVC that does not"
            # Do not prune the copy: a restore gives PVCs new UIDs, and their data must be kept.
            yield Skip("VolumeNotAllowed", message, announce=True, allows_deletion=False)
            return
    body = tenancy.with_tenant_marks(portable(target, source), source)
    if body["spec"].pop("selector", None):
        yield Warn("VolumeNotAllowed", "spec.selector is dropped: the host chooses the volume")
    if namespace := (origin := body["spec"].get("dataSourceRef", {})).get("namespace"):
        origin["namespace"] = tenancy.namespace(namespace)
    ignored = rules_for(key).retained_fields
    yield FullCopy(
        target,
        body,
        ignored,
        makes_namespace=False,
        recreate_if_source_uid_changes=True,
        reports_back=True,
    )


def pvc_write_back(
    key: Key, source: Object | None, observed: CopyObservation, read: Read
) -> Iterator[SourceAction]:
    """Updates the tenant's PVC, and enqueues its class when the PVC arrives or leaves."""
    name = (observed.copy or observed.earlier or {}).get("spec", {}).get("storageClassName")
    if name and not (source and source["spec"].get("volumeName")):
        yield Enqueue(Key(observed.target.cluster, STORAGE_CLASSES, "", name))
    if source and observed.copy and not marks.is_terminating(source):
        yield from _follow(key, source, observed.copy, read)


def _follow(key: Key, source: Object, copy: Object, read: Read) -> Iterator[SourceAction]:
    """Gives the tenant's PVC the volume and class that the host chose, and the status."""
    own, theirs = source["spec"], copy["spec"]
    if own.get("storageClassName") not in (None, theirs.get("storageClassName", "")):
        in_use = theirs.get("storageClassName") or "no class"
        yield Warn(
            "EditNotCopied", f"spec.storageClassName is not followed: the host uses {in_use}"
        )
    volume = theirs.get("volumeName")
    if not volume or own.get("volumeName") not in (None, "", volume):
        return
    # Wait for the volume's copy, or the tenant's controller would report the PVC as Lost.
    if not own.get("volumeName") and read(Key(key.cluster, VOLUMES, "", volume)) is None:
        yield RequeueAfter(_VOLUME_SECONDS)
        return
    chosen = {} if own.get("volumeName") else {"volumeName": volume}
    if "storageClassName" not in own and theirs.get("storageClassName"):
        chosen["storageClassName"] = theirs["storageClassName"]
    if chosen:
        yield Patch({"spec": chosen})
    if copy["status"].get("phase") != "Pending":
        yield SetStatus(copy["status"])


def class_copy(tenancy: Tenancy, key: Key, storage_class: Object, read: Read) -> Desired:
    """Returns a stub of a non-public StorageClass, which only sets allowVolumeExpansion.

    The tenant's API server allows expanding a PVC only if its StorageClass has that field.
    """
    if not storage_class.get("allowVolumeExpansion"):
        return Skip("NotSelected", "it is not public, and its volumes cannot grow")
    copies = Scope(key.cluster, CLAIMS, selector=LabelSelector(match_labels=dict(tenancy.labels)))
    if not any(
        pvc["spec"].get("storageClassName") == key.name and not marks.is_terminating(pvc)
        for pvc in read.list(copies, metadata_only=False)
    ):
        return Skip("NotSelected", "it is not public, and none of the tenant's PVCs uses it")
    body = {
        "apiVersion": key.gvr.api_version,
        "kind": storage_class["kind"],
        "metadata": {"name": key.name},
        "provisioner": marks.DOMAIN,
        "allowVolumeExpansion": True,
    }
    return FullCopy(key.on(tenancy.spec.cluster), body, optional=True, recreate=True)


def volume_copy(
    syncer: FullSyncer, tenancy: Tenancy, key: Key, volume: Object, read: Read
) -> Desired:
    """Returns the tenant's copy of a volume: its size and class, but not where the data is."""
    reference = volume["spec"].get("claimRef", {})
    if not tenancy.has_namespace(reference.get("namespace", "")):
        return _NOT_TENANTS_VOLUME
    target = Key(key.cluster, CLAIMS, reference["namespace"], reference["name"])
    pvc = read(target)
    if not pvc or pvc["metadata"]["uid"] != reference.get("uid"):
        return _NOT_TENANTS_VOLUME
    source = syncer.source_of(target, pvc)
    if source is None:
        return _NOT_TENANTS_VOLUME
    spec = {name: volume["spec"][name] for name in _COPIED_FIELDS if name in volume["spec"]} | {
        "persistentVolumeReclaimPolicy": "Retain",
        "csi": {"driver": marks.DOMAIN, "volumeHandle": key.name},
        "claimRef": {
            "apiVersion": "v1",
            "kind": pvc["kind"],
            "namespace": source.namespace,
            "name": source.name,
            "uid": marks.source_uid(pvc),
        },
    }
    body = {"apiVersion": "v1", "kind": volume["kind"], "metadata": {"name": key.name}}
    return FullCopy(key.on(source.cluster), body | {"spec": spec})
