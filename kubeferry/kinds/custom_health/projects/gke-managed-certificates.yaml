# From github.com/GoogleCloudPlatform/gke-managed-certs, pkg/config.
project: GKE managed certificates
rules:
  - groups: [networking.gke.io]
    kinds: [ManagedCertificate]
    reports: always
    # A domain is FailedNotVisible until DNS has spread, so only the certificate's state is read.
    checks:
      - {is: Degraded, field: status.certificateStatus, in: ["*Failed*"]}
      - {is: Healthy, field: status.certificateStatus, in: [Active]}
    otherwise: Progressing
