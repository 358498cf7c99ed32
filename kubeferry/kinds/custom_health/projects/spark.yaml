# From github.com/kubeflow/spark-operator, api/v1beta2.
project: Spark Operator
rules:
  - groups: [sparkoperator.k8s.io]
    kinds: [SparkApplication]
    reports: always
    checks:
      - {is: Progressing, field: status.applicationState.state, in: [SUBMISSION_FAILED], and: [{field: spec.restartPolicy.type, in: [OnFailure]}]}
      - {is: Degraded, field: status.applicationState.state, in: ["*FAILED"], message: status.applicationState.errorMessage}
      - {is: Healthy, field: status.applicationState.state, in: [COMPLETED]}
      # An application that always restarts is a stream, and never completes.
      - {is: Healthy, field: status.applicationState.state, in: [RUNNING], and: [{field: spec.restartPolicy.type, in: [Always]}]}
      - {is: Progressing, field: status.applicationState.state}
    otherwise: Progressing
  - groups: [sparkoperator.k8s.io]
    kinds: [ScheduledSparkApplication]
    reports: always
    checks:
      - {is: Healthy, field: status.scheduleState, in: [Scheduled]}
