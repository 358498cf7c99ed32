# From github.com/fluxcd/flagger, pkg/apis/flagger/v1beta1.
project: Flagger
rules:
  - groups: [flagger.app]
    kinds: [Canary]
    reports: always
    checks:
      - {is: Healthy, field: status.phase, in: [Initialized, Succeeded]}
      - {is: Degraded, field: status.phase, in: [Failed], message: status.conditions.*.message}
      - {is: Progressing, field: status.phase}
  - groups: [flagger.app]
    kinds: [MetricTemplate, AlertProvider]
    reports: never
