"""Changes a copy's labels and annotations, on condition that the copy has not changed."""

from kubeferry.core.keys import Key, Object
from kubeferry.engine.changes import WriteOptions
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.kinds.patches import merge_patch
from kubeferry.kube.client import unchanged


def patch_metadata(
    snapshot: Snapshot, target: Key, live: Object, metadata: Object, options: WriteOptions
) -> Object:
    patch = {"metadata": unchanged(live) | metadata}
    if options.dry_run:
        return dict(merge_patch(live, patch))
    options.check_lease()
    return snapshot.clients.of(target.cluster).patch(target, patch)
