# From github.com/vmware-tanzu/velero, pkg/apis/velero/v1.
project: Velero
rules:
  - groups: [velero.io]
    kinds: [Backup, Restore, Schedule]
    reports: always
    checks:
      - {is: Degraded, field: status.phase, in: [FailedValidation], message: status.validationErrors.*}
      - {is: Degraded, field: status.phase, in: ["*Failed"], message: status.failureReason}
      - {is: Healthy, field: status.phase, in: [Completed, Enabled]}
      - {is: Progressing, field: status.phase}
    otherwise: Progressing
  - groups: [velero.io]
    kinds: [BackupStorageLocation, BackupRepository]
    checks:
      - {is: Degraded, field: status.phase, in: [Unavailable, NotReady], message: status.message}
  - groups: [velero.io]
    kinds: [VolumeSnapshotLocation]
    reports: never
