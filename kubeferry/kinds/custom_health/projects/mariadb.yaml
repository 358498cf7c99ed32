# From github.com/mariadb-operator/mariadb-operator, pkg/condition.
project: MariaDB Operator
rules:
  - groups: [k8s.mariadb.com, mariadb.mmontes.io]
    kinds: [MariaDB, MaxScale, Connection, Database, Grant, User]
    reports: always
    checks:
      - {is: Unchecked, condition: Ready, status: "False", reason: [Suspended, Cordoned]}
      # A Database, Grant or User says Failed while it waits for its MariaDB.
      - {is: Progressing, condition: Ready, status: "False", text: ["*not healthy*", "*not ready*"]}
      - {is: Degraded, condition: Ready, status: "False", reason: ["*Failed", "*Error"]}
      - {is: Unchecked, condition: Ready, reason: [PendingUpdate], and: [{field: spec.updateStrategy.type, in: [OnDelete, Never]}]}
      - {is: Progressing, condition: Ready, reason: [PendingUpdate, Initializing]}
      - {is: Healthy, condition: Ready}
    otherwise: Progressing
  - groups: [k8s.mariadb.com, mariadb.mmontes.io]
    kinds: [Backup, Restore, SqlJob]
    reports: always
    checks:
      - {is: Progressing, condition: Complete, status: "False", text: ["*not healthy*", "*not ready*"]}
      # Complete is true after a Job has failed, too.
      - {is: Degraded, condition: Complete, status: "*", reason: ["*Failed"]}
      - {is: Degraded, condition: Complete, status: "False", text: [Failed]}
      - {is: Unchecked, condition: Complete, status: "False", reason: [CronJob*, JobSuspended]}
      - {is: Healthy, condition: Complete}
    otherwise: Progressing
