# From github.com/kube-logging/logging-operator, pkg/sdk/logging/api/v1beta1.
project: Logging Operator
rules:
  - groups: [logging.banzaicloud.io]
    kinds: [Flow, ClusterFlow]
    checks:
      # A missing Output is a problem too, and may come later in the same release.
      - {is: Progressing, field: status.problems, say: it has a problem, message: status.problems.*}
      - {is: Healthy, field: status.active}
