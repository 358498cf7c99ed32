# From github.com/kserve/kserve, pkg/apis/serving.
project: KServe
rules:
  - groups: [serving.kserve.io]
    kinds: [InferenceService]
    reports: always
    checks:
      - {is: Unchecked, condition: Stopped}
      # The failure's message is the container's termination message, so only its reason is quoted.
      - {is: Degraded, field: status.modelStatus.transitionStatus, in: [BlockedByFailedLoad, InvalidSpec], message: status.modelStatus.lastFailureInfo.reason}
      - {is: Progressing, field: status.modelStatus.transitionStatus, in: [InProgress]}
      - {is: Healthy, condition: Ready}
  - groups: [serving.kserve.io]
    kinds: [ServingRuntime, ClusterServingRuntime, ClusterStorageContainer]
    reports: never
