# From github.com/apache/flink-kubernetes-operator, flink-kubernetes-operator-api.
project: Flink Operator
rules:
  - groups: [flink.apache.org]
    kinds: [FlinkDeployment, FlinkSessionJob]
    reports: always
    checks:
      # `error` can hold a stack trace, so it is not quoted.
      - {is: Degraded, field: status.lifecycleState, in: [FAILED, ROLLING_BACK, ROLLED_BACK]}
      - {is: Degraded, field: status.jobManagerDeploymentStatus, in: [ERROR]}
      - {is: Unchecked, field: status.lifecycleState, in: [SUSPENDED]}
      - {is: Progressing, field: status.lifecycleState, notIn: [STABLE]}
      - {is: Degraded, field: status.jobStatus.state, in: [FAILED]}
      - {is: Healthy, field: status.jobStatus.state, in: [FINISHED]}
      - {is: Progressing, field: status.jobStatus.state, notIn: [RUNNING]}
      - {is: Progressing, field: status.jobManagerDeploymentStatus, notIn: [READY]}
      - {is: Healthy, field: status.jobStatus.state}
      - {is: Healthy, field: status.jobManagerDeploymentStatus}
    otherwise: Progressing
