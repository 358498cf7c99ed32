# From github.com/kyverno/kyverno, api/kyverno and api/policies.kyverno.io.
project: Kyverno
rules:
  - groups: [kyverno.io]
    kinds: [Policy, ClusterPolicy]
    reports: always
    ignore: [status.autogen, status.validatingadmissionpolicy]
    checks:
      # Newer releases leave the old field `ready` false.
      - {is: Healthy, condition: Ready}
  - groups: [kyverno.io, policies.kyverno.io]
    kinds: [PolicyException, CleanupPolicy, ClusterCleanupPolicy]
    reports: never
  - groups: [policies.kyverno.io]
    ignore: [status.autogen]
    checks:
      - {is: Healthy, field: status.conditionStatus.ready}
