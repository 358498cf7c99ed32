# From github.com/traefik/traefik, pkg/provider/kubernetes/crd.
project: Traefik
rules:
  - groups: [traefik.io, traefik.containo.us]
    reports: never
