# From github.com/cert-manager/cert-manager, pkg/apis and pkg/controller/certificates, and trust-manager, pkg/bundle.
project: cert-manager and trust-manager
rules:
  - groups: [cert-manager.io]
    kinds: [Certificate]
    reports: always
    checks:
      - {is: Progressing, condition: Issuing}
      # A failed Issuing stays behind when the spec is changed back to match the Secret.
      - {is: Healthy, condition: Ready}
      # The reason is copied from the request, so an approver can make it anything.
      - {is: Degraded, condition: Issuing, status: "False"}
      # These are reasons to issue, and Issuing is set a moment later.
      - {is: Progressing, condition: Ready, status: "False", reason: [DoesNotExist, MissingData, Invalid*, Incorrect*, SecretMismatch, RequestChanged]}
  - groups: [cert-manager.io]
    kinds: [CertificateRequest]
    reports: always
  - groups: [cert-manager.io]
    kinds: [Issuer, ClusterIssuer]
    reports: always
    checks:
      # A CA's Secret often comes from a Certificate in the same release.
      - {is: Progressing, condition: Ready, status: "False", text: "*secret*not found*"}
      - {is: Degraded, condition: Ready, status: "False"}
  - groups: [acme.cert-manager.io]
    reports: always
    checks:
      - {is: Healthy, field: status.state, in: [valid]}
      - {is: Degraded, field: status.state, in: [invalid, expired, errored], message: status.reason}
      # Even an Order that is `ready` has yet to be finalized.
      - {is: Progressing, field: status.state, message: status.reason}
  - groups: [trust.cert-manager.io]
    reports: always
    checks:
      # The source may be a Secret that is still being issued.
      - {is: Progressing, condition: Synced, status: "False", reason: [SourceNotFound]}
      - {is: Degraded, condition: Synced, status: "False"}
