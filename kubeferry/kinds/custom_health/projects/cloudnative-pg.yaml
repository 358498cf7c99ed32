# From github.com/cloudnative-pg/cloudnative-pg, api/v1.
project: CloudNativePG
rules:
  - groups: [postgresql.cnpg.io]
    kinds: [Cluster]
    reports: always
    checks:
      - is: Degraded
        field: status.phase
        in: ["*unrecoverable*", "*invalid*", "*unknown plugin*", Cluster cannot execute*, Unable to create*, "*upgrade failed"]
        message: status.phaseReason
      - {is: Unchecked, condition: cnpg.io/hibernation}
      - {is: Progressing, field: status.phase, notIn: [Cluster in healthy state], message: status.phaseReason}
      - {is: Progressing, field: status.readyInstances, below: spec.instances}
      - {is: Healthy, field: status.phase}
    otherwise: Progressing
  - groups: [postgresql.cnpg.io]
    kinds: [Backup]
    reports: always
    checks:
      - {is: Degraded, field: status.phase, in: [failed, walArchivingFailing, invalid*], message: status.error}
      - {is: Healthy, field: status.phase, in: [completed]}
    otherwise: Progressing
  - groups: [postgresql.cnpg.io]
    kinds: [Database, DatabaseRole, Publication, Subscription]
    reports: always
    checks:
      - {is: Degraded, field: status.applied, in: [false], message: status.message}
      - {is: Healthy, field: status.applied}
    otherwise: Progressing
  - groups: [postgresql.cnpg.io]
    kinds: [Pooler]
    checks:
      # Inactive means that it waits for its Cluster or a Secret.
      - {is: Progressing, field: status.phase, in: [inactive], message: status.phaseReason}
  - groups: [postgresql.cnpg.io]
    kinds: [ScheduledBackup, ImageCatalog, ClusterImageCatalog]
    reports: never
