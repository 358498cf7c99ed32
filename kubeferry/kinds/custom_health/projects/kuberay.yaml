# From github.com/ray-project/kuberay, ray-operator/apis/ray/v1.
project: KubeRay
rules:
  - groups: [ray.io]
    kinds: [RayCluster]
    reports: always
    checks:
      - {is: Degraded, condition: ReplicaFailure}
      - {is: Degraded, field: status.state, in: [failed], message: status.reason}
      - {is: Progressing, condition: [HeadPodReady, RayClusterProvisioned], status: ["False", Unknown]}
      - {is: Healthy, field: status.state, in: [ready]}
      - {is: Healthy, condition: RayClusterProvisioned}
    otherwise: Progressing
  - groups: [ray.io]
    kinds: [RayJob]
    reports: always
    checks:
      - {is: Degraded, field: status.jobDeploymentStatus, in: ["*Failed"], message: status.reason}
      - {is: Progressing, field: status.jobDeploymentStatus, notIn: [Complete]}
      - {is: Degraded, field: status.jobStatus, in: [FAILED, STOPPED]}
      - {is: Healthy, field: status.jobStatus, in: [SUCCEEDED]}
    otherwise: Progressing
  - groups: [ray.io]
    kinds: [RayService]
    reports: always
    checks:
      - {is: Degraded, condition: Ready, status: "False", reason: [InitializingTimeout, ValidationFailed]}
      # Ready stays true while the old cluster serves.
      - {is: Progressing, condition: [UpgradeInProgress, RollbackInProgress]}
      - {is: Healthy, condition: Ready}
      - {is: Healthy, field: status.serviceStatus, in: [Running]}
    otherwise: Progressing
