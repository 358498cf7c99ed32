# Offers go to the cluster that their label names, and their status comes back.
# Both clusters need a CRD for offers.example.com.
apiVersion: example.com/v1
kind: Offer
metadata:
  name: gpus
  namespace: default   # for a peer: this hub's namespace for it
  labels:
    kubeferry.dev/replication: "true"
    kubeferry.dev/remoteID: eu
spec: {gpus: 4}
---
apiVersion: kubeferry.dev/v1alpha1
kind: Replication
metadata: {name: offers}
spec:
  clusters: [eu]
  resources:
    - {group: example.com, version: v1, resource: offers, status: Pull}
