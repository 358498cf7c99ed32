# From github.com/argoproj/argo-workflows, pkg/apis/workflow/v1alpha1.
project: Argo Workflows
rules:
  - groups: [argoproj.io]
    kinds: [Workflow]
    reports: always
    # Only the phase counts, because a step may fail and be retried.
    checks:
      - {is: Healthy, field: status.phase, in: [Succeeded]}
      - {is: Degraded, field: status.phase, in: [Failed, Error], message: status.message}
      - {is: Progressing, field: status.phase}
  - groups: [argoproj.io]
    kinds: [CronWorkflow, WorkflowTemplate, ClusterWorkflowTemplate, WorkflowEventBinding]
    reports: never
