# From github.com/longhorn/longhorn-manager, k8s/pkg/apis/longhorn/v1beta2.
project: Longhorn
rules:
  - groups: [longhorn.io]
    kinds: [Volume]
    reports: always
    checks:
      - {is: Degraded, field: status.robustness, in: [faulted]}
      # A degraded volume serves data while a replica is rebuilt.
      - {is: Progressing, field: status.robustness, in: [degraded]}
      - {is: Progressing, condition: Scheduled, status: "False"}
      - {is: Unchecked, field: status.state, in: [detached]}
      - {is: Healthy, field: status.robustness, in: [healthy]}
    otherwise: Progressing
