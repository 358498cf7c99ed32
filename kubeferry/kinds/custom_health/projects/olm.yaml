# From github.com/operator-framework/api, pkg/operators, and operator-controller, api/v1.
project: Operator Lifecycle Manager
rules:
  - groups: [operators.coreos.com]
    kinds: [Subscription]
    reports: always
    checks:
      - {is: Degraded, condition: [InstallPlanFailed, ResolutionFailed, BundleUnpackFailed]}
      - {is: Degraded, field: status.state, in: [UpgradeFailed]}
      - {is: Unchecked, condition: InstallPlanPending, reason: [RequiresApproval], and: [{field: status.installedCSV}], say: an upgrade waits for approval}
      - {is: Progressing, condition: [InstallPlanPending, BundleUnpacking]}
      - {is: Progressing, condition: [CatalogSourcesUnhealthy, InstallPlanMissing]}
      - {is: Healthy, field: status.state, in: [AtLatestKnown]}
    otherwise: Progressing
  # Its conditions are a log of earlier phases.
  - groups: [operators.coreos.com]
    kinds: [ClusterServiceVersion, InstallPlan]
    reports: always
    checks:
      - {is: Healthy, field: status.phase, in: [Succeeded, Complete]}
      - {is: Degraded, field: status.phase, in: [Failed], message: status.message}
      - {is: Progressing, field: status.phase, message: status.message}
  - groups: [operators.coreos.com]
    kinds: [CatalogSource]
    reports: always
    checks:
      # The connection may be left from an earlier spec. An invalid interval only gets the default.
      - {is: Degraded, field: status.reason, in: [SpecInvalidError, ConfigMapError], message: status.message}
      - {is: Healthy, field: status.connectionState.lastObservedState, in: [READY, IDLE]}
      - {is: Degraded, field: status.reason, in: [RegistryServerError], message: status.message}
      - {is: Progressing, field: status.connectionState.lastObservedState}
  # Installed and Serving stay true for the old version while an upgrade fails.
  - groups: [olm.operatorframework.io]
    kinds: [ClusterExtension, ClusterCatalog]
    reports: always
    checks:
      - {is: Degraded, condition: Progressing, status: "*", reason: [Blocked, InvalidConfiguration, ProgressDeadlineExceeded]}
      - {is: Progressing, condition: Progressing, reason: [Retrying, RollingOut]}
      - {is: Unchecked, condition: Serving, status: "False", reason: [UserSpecifiedUnavailable]}
      - {is: Healthy, condition: [Installed, Serving], and: [{condition: Progressing, status: "*", reason: [Succeeded]}]}
  - groups: [operators.coreos.com]
    kinds: [OperatorGroup, OperatorCondition, OLMConfig]
    reports: never
