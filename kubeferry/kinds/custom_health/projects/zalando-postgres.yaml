# From github.com/zalando/postgres-operator, pkg/apis/acid.zalan.do/v1.
project: Zalando Postgres Operator
rules:
  - groups: [acid.zalan.do]
    kinds: [postgresql]
    reports: always
    checks:
      - {is: Degraded, field: status.PostgresClusterStatus, in: ["*Failed", Invalid]}
      - {is: Healthy, field: status.PostgresClusterStatus, in: [Running]}
    otherwise: Progressing
  - groups: [acid.zalan.do]
    kinds: [OperatorConfiguration, PostgresTeam]
    reports: never
