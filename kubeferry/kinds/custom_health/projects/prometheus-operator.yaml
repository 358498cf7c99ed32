# From github.com/prometheus-operator/prometheus-operator, pkg/apis/monitoring.
project: Prometheus Operator
rules:
  - groups: [monitoring.coreos.com]
    kinds: [Prometheus, PrometheusAgent, Alertmanager, ThanosRuler]
    reports: always
    checks:
      - {is: Degraded, condition: Reconciled, status: "False"}
      # The status Degraded means that only some Pods are ready, as during any update.
      - {is: Progressing, condition: Available, status: ["False", Degraded, Unknown]}
  - groups: [monitoring.coreos.com]
    reports: never
