# From github.com/cilium/cilium, pkg/k8s/apis/cilium.io/v2.
project: Cilium
rules:
  - groups: [cilium.io]
    kinds: [CiliumNetworkPolicy, CiliumClusterwideNetworkPolicy]
    checks:
      - {is: Degraded, condition: Valid, status: "False"}
      - {is: Degraded, field: status.derivativePolicies.*.error}
