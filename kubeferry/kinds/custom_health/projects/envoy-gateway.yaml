# From github.com/envoyproxy/gateway, api and internal/gatewayapi/status.
project: Envoy Gateway
rules:
  - groups: [gateway.envoyproxy.io]
    kinds: ["*Policy"]
    checks:
      - {is: Progressing, at: status.ancestors.*.conditions, condition: Accepted, status: "False", reason: [TargetNotFound]}
      - {is: Degraded, at: status.ancestors.*.conditions, condition: [Accepted, Programmed], status: "False"}
  - groups: [gateway.envoyproxy.io]
    kinds: [HTTPRouteFilter]
    reports: never
