# From github.com/Kong/kubernetes-configuration, api/configuration.
project: Kong
rules:
  - groups: [configuration.konghq.com]
    kinds: [KongConsumer, KongConsumerGroup]
    checks:
      - {is: Degraded, condition: Programmed, status: "False", reason: [Invalid]}
  # The ingress controller does not update these, so a default of Pending stays.
  - groups: [configuration.konghq.com]
    kinds: [KongPlugin, KongClusterPlugin]
    reports: never
    checks:
      - {is: Unchecked, condition: Programmed, status: Unknown}
