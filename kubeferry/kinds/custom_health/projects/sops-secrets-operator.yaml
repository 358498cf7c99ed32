# From github.com/isindir/sops-secrets-operator, api and internal/controllers.
project: SOPS Secrets Operator
rules:
  - groups: [isindir.github.com]
    kinds: [SopsSecret]
    reports: always
    checks:
      - {is: Degraded, field: status.message, in: ["*error"]}
      - {is: Healthy, field: status.message, in: [Healthy]}
