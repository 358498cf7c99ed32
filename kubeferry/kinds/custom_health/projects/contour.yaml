# From github.com/projectcontour/contour, apis/projectcontour/v1 and internal/status.
project: Contour
rules:
  - groups: [projectcontour.io]
    kinds: [HTTPProxy]
    reports: always
    checks:
      # The root proxy that includes an orphan may come later in the same release.
      - {is: Progressing, field: status.currentStatus, in: [orphaned, NotReconciled], message: status.description}
      - {is: Degraded, condition: Valid, status: "False", message: status.conditions.*.errors.*.message}
      - {is: Degraded, field: status.currentStatus, in: [invalid], message: status.description}
  - groups: [projectcontour.io]
    kinds: [TLSCertificateDelegation]
    reports: never
