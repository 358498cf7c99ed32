# From github.com/metallb/metallb, api.
project: MetalLB
rules:
  - groups: [metallb.io]
    kinds: [BFDProfile, BGPAdvertisement, BGPPeer, Community, IPAddressPool, L2Advertisement]
    reports: never
