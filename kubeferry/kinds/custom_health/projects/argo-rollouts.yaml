# From github.com/argoproj/argo-rollouts, pkg/apis/rollouts/v1alpha1.
project: Argo Rollouts
rules:
  - groups: [argoproj.io]
    kinds: [Rollout]
    reports: always
    checks:
      - {is: Degraded, field: status.phase, in: [Degraded], message: status.message}
      # A pause between steps is part of an update that has not finished.
      - {is: Progressing, field: status.phase, in: [Progressing, Paused], message: status.message}
      - is: Progressing
        field: status.workloadObservedGeneration
        differs: metadata.annotations.rollout\.argoproj\.io/workload-generation
        say: its controller has not observed the change to its workload
      - {is: Healthy, field: status.phase, in: [Healthy]}
      # Releases before 1.0 write no phase.
      - {is: Degraded, condition: InvalidSpec}
      - {is: Degraded, condition: Progressing, status: "False", reason: [RolloutAborted, ProgressDeadlineExceeded]}
      - {is: Progressing, field: status.pauseConditions.*.reason}
      - {is: Progressing, field: status.updatedReplicas, below: spec.replicas}
      - {is: Progressing, field: status.availableReplicas, below: status.updatedReplicas}
      - {is: Progressing, field: status.stableRS, differs: status.currentPodHash}
      - {is: Progressing, field: status.blueGreen.activeSelector, differs: status.currentPodHash}
      - {is: Progressing, field: status.updatedReplicas, below: status.replicas, and: [{field: spec.strategy.canary}]}
  - groups: [argoproj.io]
    kinds: [AnalysisRun, Experiment]
    reports: always
    checks:
      - {is: Healthy, field: status.phase, in: [Successful]}
      - {is: Degraded, field: status.phase, in: [Failed, Error], message: status.message}
      - {is: Progressing, field: status.phase, message: status.message}
  - groups: [argoproj.io]
    kinds: [AnalysisTemplate, ClusterAnalysisTemplate]
    reports: never
