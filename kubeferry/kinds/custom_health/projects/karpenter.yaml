# From sigs.k8s.io/karpenter, pkg/apis/v1, and its providers' node classes.
project: Karpenter
rules:
  - groups: [karpenter.sh, karpenter.k8s.aws, karpenter.azure.com]
    kinds: [NodePool, NodeClaim, EC2NodeClass, AKSNodeClass]
    reports: always
    checks:
      - {is: Degraded, condition: [ValidationSucceeded, NodeRegistrationHealthy], status: "False"}
      # The node class may have been created a moment ago.
      - {is: Progressing, condition: NodeClassReady, status: "False"}
      - {is: Degraded, condition: Ready, status: "False"}
      - {is: Healthy, condition: Ready}
