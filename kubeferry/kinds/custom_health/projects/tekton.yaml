# From github.com/tektoncd/pipeline, pkg/apis/pipeline/v1, and triggers, pkg/apis/triggers.
project: Tekton
rules:
  - groups: [tekton.dev]
    kinds: ["*Run"]
    reports: always
    checks:
      - {is: Healthy, condition: Succeeded}
      - {is: Degraded, condition: Succeeded, status: "False"}
    otherwise: Progressing
  - groups: [triggers.tekton.dev]
    kinds: [EventListener]
    reports: always
  - groups: [tekton.dev, triggers.tekton.dev]
    reports: never
