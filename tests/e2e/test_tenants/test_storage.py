"""A tenant's PVCs, which the host provisions."""

import json
from contextlib import suppress

import pytest

from tests.support import objects
from tests.support.kube import Refused
from tests.support.objects import manifest
from tests.support.waiting import eventually


def provision(host, claim, name):
    spec = {
        "storageClassName": name,
        "capacity": {"storage": "5Gi"},
        "accessModes": ["ReadWriteOnce"],
        "hostPath": {"path": "/the/hosts/disk"},
        "claimRef": {field: claim["metadata"][field] for field in ("namespace", "name", "uid")},
    }
    return host.create(manifest("v1", "PersistentVolume", "", name, spec=spec))


def test_a_restored_claim_keeps_its_old_copy(ferry, hub, b, ns):
    source = b.create(objects.claim(ns, storageClassName=ns))
    copy = b.copy_of(source)
    with ferry.stopped():
        b.patch(source, {"metadata": {"finalizers": None}})
        b.delete(source)
        b.loses(source)
        # From a backup, a PVC comes back with a new UID, and names its volume.
        restored = b.create(objects.claim(ns, storageClassName=ns, volumeName="its-volume"))
    assert "names a volume" in b.told(restored, "VolumeNotAllowed")
    ferry.resync()
    kept = hub.get(copy)["metadata"]
    assert (kept["uid"], kept.get("deletionTimestamp")) == (copy["metadata"]["uid"], None)
    # While the old copy is kept, the Tenant is not Ready.
    b.patch(restored, {"metadata": {"finalizers": None}})
    b.delete(restored)
    hub.loses(copy)


def test_a_pvc_of_the_hosts_default_class_grows_if_that_class_can(hub, a, b, ns):
    default = {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
    private = {"provisioner": "disks", "parameters": {"pool": "x"}, "allowVolumeExpansion": True}
    disks = hub.create(manifest("storage.k8s.io/v1", "StorageClass", "", ns, default, **private))
    try:
        source = a.create(objects.claim(ns))
        copy = a.copy_of(source, lambda live: live["spec"]["storageClassName"] == ns)
    finally:
        hub.patch(disks, {"metadata": {"annotations": None}})
    provision(hub, copy, ns)
    a.awaits(source, lambda live: live["status"]["phase"] == "Bound")
    shown = a.awaits(disks)
    assert (shown["provisioner"], shown.get("parameters")) == ("kubeferry.dev", None)
    assert not b.get(disks)

    larger = {"requests": {"storage": "9Gi"}}

    def grows():
        # The tenant's admission reads classes from a cache, which may lag.
        with suppress(Refused):
            return a.patch(source, {"spec": {"resources": larger}})

    eventually(grows)
    a.copy_of(source, lambda live: live["spec"]["resources"] == larger)
    hub.set_status(copy, capacity=larger["requests"])
    a.awaits(source, lambda live: live["status"]["capacity"] == larger["requests"])

    hub.patch(disks, {"allowVolumeExpansion": False})
    a.loses(disks)
    hub.patch(disks, {"allowVolumeExpansion": True})
    a.awaits(disks)
    a.delete(source)
    a.loses(disks)
    hub.delete(disks)


@pytest.mark.parametrize("who", ["a", "b"])
def test_a_pvc_is_bound_to_the_hosts_volume(request, hub, both, ns, who):
    tenant = request.getfixturevalue(who)
    source = tenant.create(objects.claim(ns, storageClassName=ns))
    copy = tenant.copy_of(source)
    volume = provision(hub, copy, ns)
    bound = tenant.awaits(source, lambda live: live["status"]["phase"] == "Bound")
    assert (bound["spec"]["volumeName"], bound["status"]["capacity"]) == (ns, {"storage": "5Gi"})
    assert tenant.get(volume)["spec"]["claimRef"]["uid"] == source["metadata"]["uid"]
    assert "hosts/disk" not in json.dumps(tenant.get(volume))
    assert [each.name for each in both if each.get(volume)] == [tenant.name]

    thief = tenant.create(objects.claim(ns, "thief", volumeName=ns))
    assert "names a volume" in tenant.told(thief, "VolumeNotAllowed")
    assert not hub.get(tenant.on_host(thief))

    tenant.patch(source, {"metadata": {"finalizers": None}})
    tenant.delete(source)
    tenant.loses(source)
    tenant.create(objects.claim(ns, storageClassName=ns))
    tenant.copy_of(source, lambda live: live["metadata"]["uid"] != copy["metadata"]["uid"])
    eventually(
        lambda: (
            "deletionTimestamp"
            in (tenant.get(volume) or {"metadata": ["deletionTimestamp"]})["metadata"]
        )
    )
