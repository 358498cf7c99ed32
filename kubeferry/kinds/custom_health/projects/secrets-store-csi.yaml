# From sigs.k8s.io/secrets-store-csi-driver, apis/v1.
project: Secrets Store CSI Driver
rules:
  - groups: [secrets-store.csi.x-k8s.io]
    kinds: [SecretProviderClass]
    reports: never
