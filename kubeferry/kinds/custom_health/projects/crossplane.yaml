# From github.com/crossplane/crossplane-runtime, apis/common/v1, and crossplane, apis.
project: Crossplane
rules:
  - groups: ["*.crossplane.io", "*.upbound.io"]
    kinds:
      - ProviderConfig
      - ClusterProviderConfig
      - ProviderConfigUsage
      - StoreConfig
      - Composition
      - CompositionRevision
      - EnvironmentConfig
      - DeploymentRuntimeConfig
      - ControllerConfig
      - ImageConfig
      - Lock
    reports: never
  - groups: [pkg.crossplane.io]
    reports: always
    checks:
      # A package is unhealthy until its Deployment is available.
      - {is: Progressing, condition: Healthy, status: "False", text: ["*Deployment does not have minimum availability*"]}
      - {is: Progressing, condition: Installed, and: [{condition: Healthy, status: "*", unset: true}], say: it has not reported its health yet}
  - groups: ["*.crossplane.io", "*.upbound.io"]
    reports: always
    checks:
      - {is: Unchecked, condition: Synced, status: "False", reason: [ReconcilePaused]}
      # A reference cannot be resolved until the other resource is ready.
      - {is: Progressing, condition: Synced, status: "False", text: ["*referenced field was empty*"]}
      - {is: Degraded, condition: [Synced, LastAsyncOperation], status: "False"}
      - {is: Progressing, condition: Synced, and: [{condition: Ready, status: "*", unset: true}], say: it is not ready yet}
