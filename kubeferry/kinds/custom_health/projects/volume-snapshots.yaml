# From github.com/kubernetes-csi/external-snapshotter, client/apis/volumesnapshot/v1.
project: Volume snapshots
rules:
  - groups: [snapshot.storage.k8s.io]
    kinds: [VolumeSnapshot, VolumeSnapshotContent]
    reports: always
    checks:
      - {is: Healthy, field: status.readyToUse}
      # The controller records its own write conflicts as errors, and retries.
      - {is: Progressing, field: status.error.message, in: ["*the object has been modified*"]}
  - groups: [snapshot.storage.k8s.io]
    kinds: [VolumeSnapshotClass]
    reports: never
