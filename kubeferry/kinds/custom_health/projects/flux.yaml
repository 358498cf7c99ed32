# From github.com/fluxcd/pkg, apis/meta, and the api packages of Flux's controllers.
project: Flux
rules:
  - groups: ["*.toolkit.fluxcd.io"]
    reports: always
    checks:
      - {is: Degraded, condition: Stalled}
      - {is: Progressing, condition: Ready, status: "False", reason: [DependencyNotReady, Progressing]}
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
