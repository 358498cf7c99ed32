# From sigs.k8s.io/jobset, api/jobset.
project: JobSet
rules:
  - groups: [jobset.x-k8s.io]
    kinds: [JobSet]
    reports: always
    checks:
      - {is: Degraded, condition: Failed}
      - {is: Healthy, condition: Completed}
    otherwise: Progressing
