# From github.com/aws-controllers-k8s/runtime, apis/core/v1alpha1.
project: AWS Controllers for Kubernetes
rules:
  # The rest of a status mirrors the AWS resource, so only the conditions are read.
  - groups: ["*.services.k8s.aws"]
    reports: always
    checks:
      - {is: Degraded, condition: ACK.Terminal}
      - {is: Progressing, condition: ACK.Recoverable}
      - {is: Healthy, condition: ACK.ResourceSynced}
    otherwise: Progressing
