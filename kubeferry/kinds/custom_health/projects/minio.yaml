# From github.com/minio/operator, pkg/apis and pkg/controller.
project: MinIO
rules:
  - groups: [minio.min.io]
    kinds: [Tenant]
    reports: always
    checks:
      - is: Degraded
        field: status.currentState
        in: ["*not controlled by operator", Another MinIO Tenant*, "*not set properly", Different versions*, "*Not Allowed"]
      - {is: Progressing, field: status.currentState, notIn: [Initialized]}
      # A tenant is red until its Pods have a quorum.
      - {is: Progressing, field: status.healthStatus, notIn: [green], message: status.healthMessage}
      - {is: Healthy, field: status.currentState}
    otherwise: Progressing
