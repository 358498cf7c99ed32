# From sigs.k8s.io/gateway-api, apis/v1.
project: Gateway API
rules:
  - groups: [gateway.networking.k8s.io]
    kinds: [GatewayClass]
    reports: always
  - groups: [gateway.networking.k8s.io, gateway.networking.x-k8s.io]
    kinds: [Gateway, ListenerSet, XListenerSet]
    reports: always
    checks:
      - {is: Degraded, condition: Accepted, status: "False", reason: [Invalid*, Unsupported*, NotAllowed]}
      - {is: Degraded, condition: Programmed, status: "False", reason: [AddressNotUsable]}
      - {is: Degraded, at: status.listeners.*.conditions, condition: Conflicted}
      - {is: Degraded, at: status.listeners.*.conditions, condition: ResolvedRefs, status: "False", reason: [InvalidRouteKinds, RefNotPermitted]}
      # A listener has this reason while its certificate is still being issued.
      - {is: Progressing, at: status.listeners.*.conditions, condition: ResolvedRefs, status: "False", reason: [InvalidCertificateRef]}
      - {is: Degraded, at: status.listeners.*.conditions, condition: ResolvedRefs, status: "False"}
      - {is: Progressing, condition: Accepted, status: "False", reason: [Pending, NotReconciled]}
      - {is: Degraded, condition: Accepted, status: "False"}
      - {is: Progressing, condition: Programmed, status: "False", reason: [AddressNotAssigned, NoResources]}
      # Accepted alone says only that the spec is valid.
      - is: Progressing
        condition: Accepted
        and: [{condition: [Programmed, Ready], status: "*", unset: true}]
        say: it is not programmed yet
  - groups: [gateway.networking.k8s.io]
    kinds: ["*Route"]
    reports: always
    checks:
      - {is: Progressing, at: status.parents.*.conditions, condition: Accepted, status: "False", reason: [Pending]}
      - {is: Degraded, at: status.parents.*.conditions, condition: [Accepted, ResolvedRefs], status: "False"}
      - is: Unchecked
        field: spec.parentRefs
        unset: true
        and: [{field: spec.rules}, {field: spec.useDefaultGateways, unset: true}, {field: status.parents, unset: true}]
        say: it has no parent
  # A policy may have no status until a route uses its target.
  - groups: [gateway.networking.k8s.io]
    kinds: [BackendTLSPolicy]
    checks:
      - {is: Degraded, at: status.ancestors.*.conditions, condition: Accepted, status: "False", reason: [Conflicted, Invalid, TargetNotFound]}
  - groups: [gateway.networking.k8s.io]
    kinds: [ReferenceGrant]
    reports: never
