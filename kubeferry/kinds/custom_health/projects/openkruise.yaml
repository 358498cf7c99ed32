# From github.com/openkruise/kruise-api, apps.
project: OpenKruise
rules:
  - groups: [apps.kruise.io]
    kinds: [CloneSet]
    reports: always
    checks:
      - {is: Degraded, condition: [FailedScale, FailedUpdate]}
      - {is: Unchecked, field: spec.updateStrategy.paused}
      - {is: Progressing, field: status.updatedReadyReplicas, below: status.expectedUpdatedReplicas}
      - {is: Progressing, field: status.updatedReplicas, below: spec.replicas, and: [{field: spec.updateStrategy.partition, unset: true}]}
      - {is: Progressing, field: status.availableReplicas, below: spec.replicas}
    otherwise: Healthy
  - groups: [apps.kruise.io]
    kinds: [StatefulSet, DaemonSet]
    reports: always
    checks:
      - {is: Degraded, condition: [FailedCreatePod, FailedUpdatePod]}
      - {is: Unchecked, field: spec.updateStrategy.rollingUpdate.paused}
      - {is: Unchecked, field: spec.updateStrategy.type, in: [OnDelete], and: [{field: status.updatedReplicas, below: spec.replicas}]}
      - {is: Unchecked, field: spec.updateStrategy.type, in: [OnDelete], and: [{field: status.updatedNumberScheduled, below: status.desiredNumberScheduled}]}
  - groups: [apps.kruise.io]
    kinds: [SidecarSet]
    reports: always
    checks:
      - {is: Unchecked, field: spec.updateStrategy.paused}
      - {is: Progressing, field: status.readyPods, below: status.matchedPods}
      - {is: Unchecked, field: status.updatedPods, below: status.matchedPods, and: [{field: spec.updateStrategy.partition}]}
      - {is: Unchecked, field: status.updatedPods, below: status.matchedPods, and: [{field: spec.updateStrategy.type, in: [NotUpdate]}]}
      - {is: Progressing, field: status.updatedReadyPods, below: status.matchedPods}
    otherwise: Healthy
