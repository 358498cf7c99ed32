# From github.com/grafana/grafana-operator, api/v1beta1 and controllers.
project: Grafana Operator
rules:
  - groups: [grafana.integreatly.org]
    kinds: [Grafana]
    reports: always
    checks:
      # The last stage asks Grafana for its version, which fails until the Pod is up.
      - {is: Degraded, field: status.stageStatus, in: [failed], and: [{field: status.stage, notIn: [complete]}], message: status.lastMessage}
      - {is: Progressing, field: status.stageStatus, notIn: [success], message: status.lastMessage}
      - {is: Healthy, field: status.stage, in: [complete]}
    otherwise: Progressing
  - groups: [grafana.integreatly.org]
    checks:
      - {is: Degraded, condition: [InvalidSpec, "*LoopDetected"]}
      - {is: Progressing, condition: NoMatching*}
      - {is: Progressing, field: status.NoMatchingInstances}
      - {is: Degraded, condition: "*Synchronized", status: "False"}
