# From knative.dev/pkg, apis/condition_set.go.
project: Knative
rules:
  # Ready is Unknown while work goes on, and false only after a failure.
  - groups: [serving.knative.dev, eventing.knative.dev, messaging.knative.dev, sources.knative.dev, flows.knative.dev]
    reports: always
    checks:
      - {is: Healthy, condition: Ready}
      - {is: Progressing, condition: Ready, status: Unknown}
      - {is: Progressing, condition: Ready, status: "False", reason: ["*Unavailable", "*NotReady", "*DoesNotExist"]}
      - {is: Degraded, condition: Ready, status: "False"}
  - groups: [operator.knative.dev]
    reports: always
