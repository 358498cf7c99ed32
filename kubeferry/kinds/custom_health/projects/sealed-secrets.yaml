# From github.com/bitnami-labs/sealed-secrets, pkg/apis/sealedsecrets/v1alpha1.
project: Sealed Secrets
rules:
  # The controller can be told to write no status, so a missing one does not block.
  - groups: [bitnami.com]
    kinds: [SealedSecret]
    checks:
      - {is: Degraded, condition: Synced, status: "False"}
      - {is: Healthy, condition: Synced}
