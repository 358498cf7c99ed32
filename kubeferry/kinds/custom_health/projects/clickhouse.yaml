# From github.com/Altinity/clickhouse-operator, pkg/apis.
project: ClickHouse (Altinity)
rules:
  - groups: [clickhouse.altinity.com, clickhouse-keeper.altinity.com]
    kinds: [ClickHouseInstallation, ClickHouseKeeperInstallation]
    reports: always
    # `errors` keeps the errors of earlier reconciliations, so only the state is read.
    checks:
      - {is: Degraded, field: status.status, in: [Aborted], message: status.error}
      - {is: Healthy, field: status.status, in: [Completed]}
      - {is: Progressing, field: status.status}
    otherwise: Progressing
  - groups: [clickhouse.altinity.com]
    kinds: [ClickHouseInstallationTemplate, ClickHouseOperatorConfiguration]
    reports: never
