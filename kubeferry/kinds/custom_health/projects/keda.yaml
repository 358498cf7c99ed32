# From github.com/kedacore/keda, apis/keda/v1alpha1.
project: KEDA
rules:
  - groups: [keda.sh]
    kinds: [ScaledObject, ScaledJob]
    reports: always
    # Active is false while there is no load.
    ignore: [Active, status.health]
    checks:
      - {is: Unchecked, condition: Paused}
      - {is: Degraded, condition: Ready, status: "False"}
      - {is: Degraded, condition: Fallback}
  - groups: [keda.sh]
    kinds: [TriggerAuthentication, ClusterTriggerAuthentication]
    reports: never
