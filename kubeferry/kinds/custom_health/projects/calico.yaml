# From github.com/tigera/operator, api/v1 and the Calico CRDs that it installs.
project: Calico
rules:
  - groups: [operator.tigera.io]
    kinds: [Installation, APIServer, TigeraStatus]
    checks:
      # Degraded is also true while a component waits for another.
      - {is: Progressing, condition: Degraded, reason: [ResourceNotReady, ResourceNotFound]}
  - groups: [projectcalico.org, crd.projectcalico.org]
    kinds: ["*NetworkPolicy", "*NetworkSet", BGPConfiguration, BGPFilter, BGPPeer, FelixConfiguration, HostEndpoint, IPPool, IPReservation]
    reports: never
