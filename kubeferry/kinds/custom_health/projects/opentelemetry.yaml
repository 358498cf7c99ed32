# From github.com/open-telemetry/opentelemetry-operator, apis and internal/status.
project: OpenTelemetry Operator
rules:
  - groups: [opentelemetry.io]
    kinds: [OpenTelemetryCollector]
    static: {field: spec.mode, in: [sidecar]}
  - groups: [opentelemetry.io]
    kinds: [Instrumentation]
    reports: never
