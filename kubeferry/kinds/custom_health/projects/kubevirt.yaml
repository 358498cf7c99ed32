# From kubevirt.io/api and kubevirt.io/containerized-data-importer-api.
project: KubeVirt
rules:
  - groups: [kubevirt.io]
    kinds: [VirtualMachine]
    reports: always
    checks:
      - {is: Degraded, condition: Failure}
      - {is: Degraded, field: status.printableStatus, in: [CrashLoopBackOff, ImagePullBackOff, DataVolumeError]}
      # A machine that is meant to run is Stopped for a moment, too.
      - {is: Progressing, field: status.printableStatus, in: [Stopped], and: [{field: spec.running}]}
      - {is: Progressing, field: status.printableStatus, in: [Stopped], and: [{field: spec.runStrategy, in: [Always]}]}
      - {is: Unchecked, field: status.printableStatus, in: [Stopped, Paused]}
      - {is: Unchecked, condition: RestartRequired}
      - {is: Healthy, condition: Ready}
      - {is: Progressing, field: status.printableStatus}
    otherwise: Progressing
  - groups: [kubevirt.io]
    kinds: [VirtualMachineInstance]
    reports: always
    checks:
      - {is: Degraded, field: status.phase, in: [Failed], message: status.reason}
      - {is: Healthy, field: status.phase, in: [Succeeded]}
      - {is: Unchecked, condition: Paused}
      - {is: Healthy, condition: Ready}
    otherwise: Progressing
  - groups: [kubevirt.io, cdi.kubevirt.io]
    kinds: [KubeVirt, CDI]
    reports: always
    checks:
      # Degraded is true during an update, too.
      - {is: Progressing, condition: Progressing}
  - groups: [cdi.kubevirt.io]
    kinds: [DataVolume]
    reports: always
    checks:
      - {is: Degraded, field: status.phase, in: [Failed]}
      - {is: Healthy, field: status.phase, in: [Succeeded]}
      - {is: Unchecked, field: status.phase, in: [WaitForFirstConsumer, PendingPopulation, UploadReady, Paused]}
    otherwise: Progressing
