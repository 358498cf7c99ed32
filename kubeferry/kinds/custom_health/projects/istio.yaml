# From istio.io/api, meta/v1alpha1 and analysis/v1alpha1, and istio.io/docs/reference/config/config-status.
project: Istio
rules:
  - groups: [networking.istio.io, security.istio.io, telemetry.istio.io, extensions.istio.io]
    reports: never
    # This condition is false for mere warnings too.
    ignore: [PassedAnalysis, status.validationMessages]
    checks:
      - {is: Degraded, field: status.validationMessages.*.level, in: [ERROR], message: status.validationMessages.*.type.code}
