# A namespace that extends into eu, and an app whose Pods run there.
apiVersion: v1
kind: Namespace
metadata: {name: burst}
---
apiVersion: kubeferry.dev/v1alpha1
kind: Reflection
metadata: {name: burst}
spec:
  cluster: eu
  namespaces: [burst]
  remoteNamespace: "${namespace}-home"
  pods: true
---
apiVersion: v1
kind: ConfigMap
metadata: {name: web, namespace: burst}
data: {greeting: hello}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: burst}
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      nodeSelector: {kubernetes.io/hostname: kubeferry-eu}   # without it, any node will do
      tolerations:
        - {key: kubeferry.dev/virtual-node, operator: Exists, effect: NoExecute}
        # No tolerationSeconds, so the hub does not evict them while kubeferry or eu is down.
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute}
        - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute}
      containers:
        - name: web
          image: nginx:1.27
          envFrom: [{configMapRef: {name: web}}]
