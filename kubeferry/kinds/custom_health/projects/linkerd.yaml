# From github.com/linkerd/linkerd2, charts/linkerd-crds and policy-controller.
project: Linkerd
rules:
  - groups: [policy.linkerd.io]
    kinds: [HTTPRoute]
    checks:
      - {is: Degraded, at: status.parents.*.conditions, condition: [Accepted, ResolvedRefs], status: "False"}
  - groups: [policy.linkerd.io, linkerd.io]
    kinds: [AuthorizationPolicy, MeshTLSAuthentication, NetworkAuthentication, Server, ServerAuthorization, ServiceProfile]
    reports: never
