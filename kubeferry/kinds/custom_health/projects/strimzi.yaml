# From github.com/strimzi/strimzi-kafka-operator, api and operator-common.
project: Strimzi
rules:
  - groups: [kafka.strimzi.io]
    kinds: [Kafka, KafkaBridge, KafkaConnect, KafkaConnector, KafkaMirrorMaker*, KafkaTopic, KafkaUser]
    reports: always
    checks:
      - {is: Unchecked, condition: [ReconciliationPaused, Unmanaged]}
      # The reason is an exception's name. These two mean that a Connect cluster is not up yet.
      - {is: Progressing, condition: NotReady, reason: [Creating, NoSuchResourceException, "*AnnotatedConnectException"]}
      - {is: Degraded, condition: NotReady}
      - {is: Degraded, condition: Ready, status: "False"}
      - {is: Degraded, field: status.connectorStatus.connector.state, in: [FAILED]}
      - {is: Degraded, field: status.connectorStatus.tasks.*.state, in: [FAILED]}
      - {is: Healthy, condition: Ready}
    otherwise: Progressing
  - groups: [kafka.strimzi.io]
    kinds: [KafkaRebalance]
    reports: always
    checks:
      - {is: Degraded, condition: NotReady}
      - {is: Unchecked, condition: ProposalReady, say: its proposal waits for approval}
      - {is: Unchecked, condition: [Stopped, ReconciliationPaused]}
      - {is: Healthy, condition: Ready}
    otherwise: Progressing
  # The Kafka reports for its node pools.
  - groups: [kafka.strimzi.io]
    kinds: [KafkaNodePool]
    reports: never
