# Team namespaces and their quotas, on every member.
apiVersion: v1
kind: Namespace
metadata: {name: team-a, labels: {fleet: "true"}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: pods, namespace: team-a}
spec: {hard: {pods: "50"}}
---
apiVersion: kubeferry.dev/v1alpha1
kind: ClusterPropagation
metadata: {name: teams}
spec:
  resources:
    - {apiVersion: v1, kind: Namespace, labelSelector: {matchLabels: {fleet: "true"}}}
    - {apiVersion: v1, kind: ResourceQuota, namespaceSelector: {matchLabels: {fleet: "true"}}}
  placement:
    clusterSelector: {}
