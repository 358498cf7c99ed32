# From github.com/rook/rook, pkg/apis/ceph.rook.io/v1 and pkg/operator.
project: Rook
rules:
  - groups: [ceph.rook.io]
    kinds: [CephCluster]
    reports: always
    checks:
      - {is: Degraded, field: status.phase, in: [Failure], message: status.message}
      - {is: Progressing, field: status.phase, notIn: [Ready, Connected], message: status.message}
      - {is: Degraded, field: status.ceph.health, in: [HEALTH_ERR], message: status.ceph.details.*.message}
      # Ceph serves data with a warning, and many warnings last for days.
      - {is: Unchecked, field: status.ceph.health, in: [HEALTH_WARN], message: status.ceph.details.*.message}
      - {is: Healthy, field: status.ceph.health, in: [HEALTH_OK]}
    otherwise: Progressing
  - groups: [ceph.rook.io]
    kinds: [CephCOSIDriver]
    reports: never
  - groups: [ceph.rook.io]
    reports: always
    checks:
      - {is: Degraded, field: status.phase, in: [Failure, Failed, ReconcileFailed], message: status.message}
      - {is: Healthy, field: status.phase, in: [Ready, Connected]}
    otherwise: Progressing
