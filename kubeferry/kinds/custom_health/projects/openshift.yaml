# From github.com/openshift/api: route, apps, build, image and machineconfiguration.
project: OpenShift
rules:
  - groups: [route.openshift.io]
    reports: always
  - groups: [apps.openshift.io]
    kinds: [DeploymentConfig]
    reports: always
    checks:
      - {is: Degraded, condition: Progressing, status: "False"}
      - {is: Progressing, condition: Progressing, status: Unknown}
      - {is: Progressing, field: status.availableReplicas, below: spec.replicas}
      - {is: Healthy, condition: Progressing, reason: [NewReplicationControllerAvailable]}
  - groups: [build.openshift.io]
    kinds: [Build]
    reports: always
    ignore: [status.conditions]
  - groups: [image.openshift.io]
    kinds: [ImageStream]
    reports: never
    checks:
      - {is: Degraded, at: status.tags.*.conditions, condition: ImportSuccess, status: "False"}
  - groups: [machineconfiguration.openshift.io]
    kinds: [MachineConfigPool]
    reports: always
    checks:
      - {is: Degraded, condition: "*Degraded"}
      - {is: Healthy, condition: Updated}
  - groups: [build.openshift.io, machineconfiguration.openshift.io]
    kinds: [BuildConfig, MachineConfig]
    reports: never
  - groups: [security.openshift.io, template.openshift.io]
    kinds: [SecurityContextConstraints, Template]
    reports: never
