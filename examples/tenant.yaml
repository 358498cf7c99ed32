# `kubeferry join team-a --role tenant` makes the RemoteCluster, and a Tenant with the defaults.
# This one lets its Pods onto the host's nodes that are tainted `tenants`.
apiVersion: kubeferry.dev/v1alpha1
kind: Tenant
metadata: {name: team-a}
spec:
  cluster: team-a
  podSecurity: baseline
  allowedTolerations: [tenants]
