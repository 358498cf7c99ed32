# From github.com/grafana/k6-operator, api/v1alpha1.
project: k6 Operator
rules:
  - groups: [k6.io]
    kinds: [TestRun]
    reports: always
    checks:
      - {is: Degraded, field: status.stage, in: [error]}
      - {is: Unchecked, field: status.stage, in: [finished], say: its status does not say whether the test passed}
    otherwise: Progressing
