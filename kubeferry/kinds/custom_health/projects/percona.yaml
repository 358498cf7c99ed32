# From the pkg/apis of Percona's operators for XtraDB Cluster, MongoDB and PostgreSQL.
project: Percona
rules:
  # Their conditions are a history of past states, so only the state is read.
  - groups: [pxc.percona.com, psmdb.percona.com, pgv2.percona.com]
    kinds: [PerconaXtraDBCluster, PerconaServerMongoDB, PerconaPGCluster]
    reports: always
    checks:
      - {is: Degraded, field: status.state, in: [error], and: [{field: status.message.*}], message: status.message.*}
      - {is: Degraded, field: status.state, in: [error], message: status.message}
      - {is: Unchecked, field: status.state, in: [paused]}
      - {is: Healthy, field: status.state, in: [ready]}
      - {is: Progressing, field: status.state}
    otherwise: Progressing
  - groups: [pxc.percona.com, psmdb.percona.com, pgv2.percona.com]
    kinds: ["*Backup", "*Restore"]
    reports: always
    checks:
      - {is: Degraded, field: status.state, in: [Failed, error, rejected], message: status.error}
      - {is: Healthy, field: status.state, in: [Succeeded, ready]}
      - {is: Progressing, field: status.state}
    otherwise: Progressing
