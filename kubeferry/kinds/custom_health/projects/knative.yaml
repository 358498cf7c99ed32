# From knative.dev/serving, pkg/apis/serving/v1, and knative.dev/eventing, pkg/apis.
project: Knative
rules:
  # Ready is Unknown while work goes on.
  - groups: [serving.knative.dev]
    reports: always
    checks:
      - {is: Healthy, condition: Ready}
      - {is: Progressing, condition: Ready, status: Unknown}
      - {is: Degraded, condition: Ready, status: "False"}
  - groups: [eventing.knative.dev, messaging.knative.dev, sources.knative.dev, flows.knative.dev]
    kinds: [Broker, Trigger, "*Channel", Subscription, "*Source", SinkBinding, Sequence, Parallel]
    reports: always
    checks:
      - {is: Healthy, condition: Ready}
      - {is: Progressing, condition: Ready, status: Unknown}
      # Ready is false too while a broker or a sink is still starting.
      - {is: Progressing, condition: [BrokerReady, DependencyReady, SubscriberResolved, DeadLetterSinkResolved, SinkProvided], status: "False"}
      - {is: Progressing, condition: Ready, status: "False", text: "*address not set*"}
      - {is: Progressing, condition: Ready, status: "False", reason: ["*Unavailable", "*NotReady", "*DoesNotExist"]}
      - {is: Degraded, condition: Ready, status: "False"}
