# From github.com/CrunchyData/postgres-operator, pkg/apis.
project: Crunchy Postgres Operator
rules:
  - groups: [postgres-operator.crunchydata.com]
    kinds: [PostgresCluster]
    reports: always
    checks:
      - {is: Unchecked, field: spec.shutdown}
      - {is: Degraded, condition: PersistentVolumeResizeError}
      - {is: Progressing, each: status.instances.*, field: replicas, unset: true}
      - {is: Progressing, each: status.instances.*, field: readyReplicas, below: replicas}
      - {is: Progressing, each: status.instances.*, field: updatedReplicas, below: replicas}
      - {is: Progressing, condition: ProxyAvailable, status: "False"}
      - {is: Healthy, field: status.instances.*.readyReplicas}
    otherwise: Progressing
