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
      - {is: Degraded, condition: Accepted, status: "False", reason: [Invalid*, Unsupported*, ListenersNotValid, NotAllowed]}
      - {is: Degraded, at: status.listeners.*.conditions, condition: ResolvedRefs, status: "False"}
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
        and: [{field: spec.rules}, {field: status.parents, unset: true}]
        say: it has no parent
  - groups: [gateway.networking.k8s.io]
    kinds: [ReferenceGrant]
    reports: never
