# From k8s.io/autoscaler, vertical-pod-autoscaler/pkg/apis.
project: Vertical Pod Autoscaler
rules:
  - groups: [autoscaling.k8s.io]
    kinds: [VerticalPodAutoscaler]
    checks:
      - {is: Degraded, condition: ConfigUnsupported}
      - {is: Unchecked, condition: NoPodsMatched}
      - {is: Healthy, condition: RecommendationProvided}
    # A recommendation needs minutes of metrics, and the workload runs without one.
    otherwise: Unchecked
