# From istio.io/api, analysis/v1alpha1, and istio.io/istio, pkg/config/analysis/diag.
project: Istio
rules:
  - groups: [networking.istio.io, security.istio.io, telemetry.istio.io, extensions.istio.io]
    reports: never
    # This condition is false for mere warnings too.
    ignore: [PassedAnalysis, status.validationMessages]
    checks:
      # The level is an enum, in which ERROR is 3.
      - {is: Degraded, each: status.validationMessages.*, field: level, in: [ERROR, 3], say: analysis found an error, message: type.code}
