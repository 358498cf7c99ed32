# From github.com/fluxcd/pkg, apis/meta, and Flux's controllers, such as kustomize-controller, internal/controller.
project: Flux
rules:
  - groups: ["*.toolkit.fluxcd.io"]
    reports: always
    checks:
      - {is: Degraded, condition: Stalled}
      - {is: Progressing, condition: Ready, status: "False", reason: [DependencyNotReady, SourceNotReady, Progressing, HealthCheckCanceled]}
      # The source has not finished its first fetch.
      - {is: Progressing, condition: Ready, status: "False", reason: [ArtifactFailed], text: "*artifact not found*"}
      # Ready already leaves out the failures that the user chose to ignore, such as Helm tests.
      - {is: Progressing, condition: Reconciling, and: [{condition: Ready, status: ["True", Unknown]}]}
      - {is: Healthy, condition: Ready}
  # An OCI repository has no controller. The CRD's default leaves observedGeneration at -1.
  - groups: [source.toolkit.fluxcd.io]
    kinds: [HelmRepository]
    reports: always
    static: {field: spec.type, in: [oci]}
  - groups: [notification.toolkit.fluxcd.io]
    kinds: [Alert, Provider]
    reports: never
