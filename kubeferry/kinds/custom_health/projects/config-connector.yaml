# From github.com/GoogleCloudPlatform/k8s-config-connector, pkg/k8s.
project: Google Config Connector
rules:
  # The rest of a status mirrors the cloud resource, so only Ready is read.
  - groups: ["*.cnrm.cloud.google.com"]
    reports: always
    checks:
      - {is: Degraded, condition: Ready, status: "False", reason: ["*Failed", DependencyInvalid, ManagementConflict]}
      - {is: Healthy, condition: Ready}
    otherwise: Progressing
  # The operator's own types have `status.healthy` instead, which the conventions read.
  - groups: [core.cnrm.cloud.google.com, customize.core.cnrm.cloud.google.com]
