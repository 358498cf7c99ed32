# From github.com/cert-manager/cert-manager, pkg/apis, and trust-manager, pkg/apis/trust.
project: cert-manager and trust-manager
rules:
  - groups: [cert-manager.io]
    kinds: [Certificate]
    reports: always
    checks:
      - {is: Progressing, condition: Issuing}
      # Ready then still has the reason for issuing, such as DoesNotExist.
      - {is: Degraded, condition: Issuing, status: "False", reason: [Failed, Denied, InvalidRequest]}
  - groups: [cert-manager.io]
    kinds: [CertificateRequest]
    reports: always
  - groups: [cert-manager.io]
    kinds: [Issuer, ClusterIssuer]
    reports: always
    checks:
      - {is: Degraded, condition: Ready, status: "False"}
  - groups: [acme.cert-manager.io]
    reports: always
    checks:
      # An Order that is `ready` has yet to be finalized.
      - {is: Progressing, field: status.state, in: [ready]}
  - groups: [trust.cert-manager.io]
    reports: always
    checks:
      - {is: Degraded, condition: Synced, status: "False"}
