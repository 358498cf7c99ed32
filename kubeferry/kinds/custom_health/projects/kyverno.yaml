# From github.com/kyverno/kyverno, api/kyverno/v1 and pkg/controllers/policystatus.
project: Kyverno
rules:
  - groups: [kyverno.io]
    kinds: [Policy, ClusterPolicy]
    reports: always
    ignore: [status.autogen, status.validatingadmissionpolicy]
    checks:
      # Newer releases leave the old field `ready` false.
      - {is: Healthy, condition: Ready}
      # The reason is always Failed, even while the webhook is being configured.
      - {is: Progressing, condition: Ready, status: "False"}
  - groups: [kyverno.io, policies.kyverno.io]
    kinds: [PolicyException, CleanupPolicy, ClusterCleanupPolicy]
    reports: never
  - groups: [policies.kyverno.io]
    kinds: ["*ValidatingPolicy", "*MutatingPolicy", "*GeneratingPolicy"]
    reports: always
    ignore: [status.autogen]
    checks:
      - {is: Progressing, at: status.conditionStatus.conditions, condition: WebhookConfigured, status: "False"}
      - {is: Healthy, field: status.conditionStatus.ready}
