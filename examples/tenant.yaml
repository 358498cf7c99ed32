# `kubeferry join team-a --role tenant` creates the RemoteCluster, and a Tenant with the defaults.
# This one has its own DNS, network and quota, and may use the host's nodes that are tainted `tenants`.
apiVersion: kubeferry.dev/v1alpha1
kind: Tenant
metadata: {name: team-a}
spec:
  cluster: team-a
  podSecurity: baseline
  allowedTolerations: [tenants]
  dns: Tenant
  networkIsolation: true
  quota: {pods: 50, requests.storage: 200Gi}
  # The hub, the host and the tenant must all have such a type.
  # extraResources: [{apiVersion: cert-manager.io/v1, kind: Certificate}]
