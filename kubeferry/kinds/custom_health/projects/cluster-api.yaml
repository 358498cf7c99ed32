# From sigs.k8s.io/cluster-api, api/v1beta1 and api/core/v1beta2.
project: Cluster API
rules:
  - groups: [cluster.x-k8s.io, "*.cluster.x-k8s.io"]
    kinds: ["*Template", "*Identity", ClusterClass, MachineDrainRule]
    reports: never
  - groups: [cluster.x-k8s.io]
    kinds: [MachineHealthCheck]
    checks:
      - {is: Degraded, condition: RemediationAllowed, status: "False"}
      - {is: Progressing, field: status.currentHealthy, below: status.expectedMachines}
      - {is: Healthy, condition: RemediationAllowed}
      - {is: Healthy, field: status.currentHealthy}
  - groups: [cluster.x-k8s.io, controlplane.cluster.x-k8s.io]
    reports: always
    # v1beta1 repeats its conditions in the next version's form.
    ignore: [status.v1beta2]
    checks:
      - {is: Degraded, field: status.failureMessage}
      - {is: Degraded, field: status.phase, in: [Failed], message: status.conditions.*.message}
      - {is: Degraded, condition: "*", status: "False", severity: [Error]}
      - {is: Progressing, condition: [ScalingUp, ScalingDown, RollingOut, Remediating]}
      # A Machine is Provisioned before its Node has joined.
      - {is: Progressing, field: status.phase, in: [Provisioned], and: [{field: kind, in: [Machine, MachinePool]}]}
