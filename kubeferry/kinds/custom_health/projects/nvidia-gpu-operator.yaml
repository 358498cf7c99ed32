# From github.com/NVIDIA/gpu-operator, api/nvidia and internal/conditions.
project: NVIDIA GPU Operator
rules:
  - groups: [nvidia.com]
    kinds: [ClusterPolicy, NVIDIADriver]
    reports: always
    checks:
      # Error is also true while drivers are installed, with a reason such as OperandNotReady.
      - {is: Degraded, condition: Error, reason: [ReconcileFailed, ConflictingNodeSelector]}
      - {is: Unchecked, field: status.state, in: [ignored, disabled]}
      - {is: Healthy, field: status.state, in: [ready]}
    otherwise: Progressing
