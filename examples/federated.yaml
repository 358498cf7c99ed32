# An app on every production cluster, and not on the hub. It needs `kubeferry install --kubefed`.
apiVersion: v1
kind: Namespace
metadata: {name: store}
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedNamespace
metadata: {name: store, namespace: store}
spec:
  placement:
    clusterSelector: {}
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedDeployment
metadata: {name: web, namespace: store}
spec:
  template:
    spec:
      replicas: 2
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers:
            - {name: web, image: "nginx:1.27"}
  placement:
    clusterSelector: {matchLabels: {env: prod}}
  overrides:
    - clusterName: us
      clusterOverrides: [{path: /spec/replicas, value: 5}]
