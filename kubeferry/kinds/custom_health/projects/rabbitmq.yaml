# From github.com/rabbitmq/cluster-operator and github.com/rabbitmq/messaging-topology-operator.
project: RabbitMQ
rules:
  - groups: [rabbitmq.com]
    kinds: [RabbitmqCluster]
    reports: always
    checks:
      # The operator retries commands that it runs in Pods, which fail while a Pod restarts.
      - {is: Progressing, condition: ReconcileSuccess, status: "False", reason: [FailedCLICommand, FailedVersionAnnotation]}
      - {is: Degraded, condition: ReconcileSuccess, status: "False"}
      - {is: Unchecked, condition: AllReplicasReady, status: "*", reason: [ScaledToZero]}
      - {is: Progressing, condition: [AllReplicasReady, ClusterAvailable, ReconcileSuccess], status: ["False", Unknown]}
      - {is: Healthy, condition: AllReplicasReady, and: [{condition: ClusterAvailable}]}
    otherwise: Progressing
  - groups: [rabbitmq.com]
    kinds: [Binding, Exchange, Federation, OperatorPolicy, Permission, Policy, Queue, SchemaReplication, Shovel, SuperStream, TopicPermission, User, Vhost]
    reports: always
    checks:
      # The broker may be starting in the same release.
      - {is: Progressing, condition: Ready, status: "False", text: ["*connection refused*", "*no such host*"]}
