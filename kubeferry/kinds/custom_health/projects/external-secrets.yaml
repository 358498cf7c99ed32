# From github.com/external-secrets/external-secrets, apis/externalsecrets and apis/generators.
project: External Secrets
rules:
  - groups: [external-secrets.io]
    reports: always
    checks:
      - {is: Degraded, field: status.failedNamespaces.*.namespace, message: status.failedNamespaces.*.reason}
      - {is: Degraded, condition: Ready, status: "False"}
  - groups: [generators.external-secrets.io]
    reports: never
