# From github.com/argoproj/argo-cd, pkg/apis/application/v1alpha1.
project: Argo CD
rules:
  - groups: [argoproj.io]
    kinds: [Application]
    reports: always
    checks:
      - {is: Degraded, condition: "*Error", status: "*"}
      - {is: Degraded, field: status.health.status, in: [Degraded], message: status.health.message}
      - {is: Progressing, field: status.operationState.phase, in: [Running, Terminating]}
      - {is: Healthy, field: status.health.status, in: [Healthy], and: [{field: status.sync.status, in: [Synced]}]}
      - {is: Degraded, field: status.operationState.phase, in: [Failed, Error], message: status.operationState.message}
      - {is: Unchecked, field: status.health.status, in: [Suspended]}
      - {is: Progressing, field: status.health.status, notIn: [Healthy]}
      - {is: Progressing, field: status.sync.status}
    otherwise: Progressing
  - groups: [argoproj.io]
    kinds: [ApplicationSet]
    reports: always
    checks:
      - {is: Degraded, condition: ErrorOccurred}
      - {is: Progressing, condition: RolloutProgressing}
      - {is: Healthy, condition: ResourcesUpToDate}
  - groups: [argoproj.io]
    kinds: [AppProject]
    reports: never
