# An app and its configuration, on every production cluster.
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: web, namespace: shop, labels: {app: web}}
data: {cluster: hub}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 0   # so that it does not run on the hub
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: web
          image: nginx:1.27
          envFrom: [{configMapRef: {name: web}}]
---
apiVersion: kubeferry.dev/v1alpha1
kind: Propagation
metadata: {name: web, namespace: shop}
spec:
  resources:
    - {apiVersion: apps/v1, kind: Deployment, name: web}
    - {apiVersion: v1, kind: ConfigMap, labelSelector: {matchLabels: {app: web}}}
  placement:
    clusterSelector: {matchLabels: {env: prod}}
  overrides:
    - target: {kind: Deployment}
      jsonPatch: [{op: replace, path: /spec/replicas, value: 2}]
    - target: {kind: ConfigMap}
      mergePatch: {data: {cluster: "${cluster.name}"}}
