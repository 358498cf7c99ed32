# From github.com/open-policy-agent/gatekeeper, apis/status/v1beta1.
project: Gatekeeper
rules:
  - groups: [templates.gatekeeper.sh]
    reports: always
    checks:
      - &errors {is: Degraded, field: status.byPod.*.errors.*.message}
      - &behind {is: Progressing, field: status.byPod.*.observedGeneration, below: metadata.generation, and: [{field: status.byPod}], say: a Gatekeeper Pod has not observed the last change}
      - {is: Healthy, field: status.created}
    otherwise: Progressing
  # Violations are faults of other objects, so they do not count.
  - groups: [constraints.gatekeeper.sh, mutations.gatekeeper.sh]
    reports: always
    checks:
      - *errors
      - *behind
      - {is: Healthy, field: status.byPod.*.enforced}
    otherwise: Progressing
  - groups: [config.gatekeeper.sh, syncset.gatekeeper.sh, expansion.gatekeeper.sh, externaldata.gatekeeper.sh]
    reports: never
