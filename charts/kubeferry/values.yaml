# No image is published: build one from the Dockerfile.
image:
  repository: kubeferry
  tag: ""  # the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The image in the manifests that `kubeferry join --agent` prints. Empty: the one above.
agentImage: ""

# The ID that copies carry. Empty: kube-system's UID. Set it, and a rebuilt hub keeps its copies.
hubId: ""

# Variables for all processes, such as `KUBEFERRY_LOG_FORMAT: json`. See docs/reference/settings.md.
settings: {}

# Health rules for all policies, written like a policy's `health.rules`. See docs/reference/health.md.
healthRules: []

# What the Pods listen on. On an IPv6 cluster: "::".
listenAddress: 0.0.0.0

worker:
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    # Allows for two runs of Helm or Kustomize at once, each at its limit of 512 MiB.
    limits: {memory: 2Gi}
  autoscaling:
    mode: none  # hpa scales on CPU; keda on the backlog, which it reads from Prometheus
    minReplicas: 2
    maxReplicas: 10
    cpuPercent: 200  # of the request
    keysPerWorker: 500
    prometheusUrl: ""

watch:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {memory: 2Gi}

beat:
  replicas: 1
  resources:
    requests: {cpu: 10m, memory: 96Mi}
    limits: {memory: 256Mi}

# The API, the web page and the agents' gateway. Until `url` is set, only `kubectl port-forward`
# reaches them.
serve:
  enabled: true
  replicas: 2
  # Where users and agents reach it, such as https://kubeferry.example.com. It needs one of the next three.
  url: ""
  # An Ingress for the host of `url`. Its `tlsSecret` may be empty if the controller has a certificate.
  ingress: {enabled: false, className: "", tlsSecret: "", annotations: {}}
  # A Secret of type kubernetes.io/tls, with which the server terminates TLS itself.
  tlsSecret: ""
  # A proxy of your own terminates TLS.
  behindProxy: false
  # For a private CA: a Secret whose `ca.crt` commands and agents verify `url` with.
  caSecret: ""
  service: {type: ClusterIP, annotations: {}}
  # Login for browsers. An empty value keeps its setting's default. See docs/reference/server.md.
  oidc:
    issuerUrl: ""
    clientId: ""
    loginSecret: ""  # a Secret with the key `clientSecret`
    scopes: ""
    usernameClaim: ""
    usernamePrefix: ""
    groupsClaim: ""
    groupsPrefix: ""
  # `kubectl logs` and `exec` for reflected and tenants' Pods. See docs/reference/kubelet-api.md.
  kubelet:
    # The IP address or DNS name at which the hub's and the tenants' API servers reach the Service
    # kubeferry-kubelet. Empty: its `clusterIP`. With neither, the kubelet API is off.
    address: ""
    service: {type: ClusterIP, clusterIP: "", annotations: {}}
    # One port for the hub, and one for each tenant.
    firstPort: 10250
    ports: 50
    # Signs the certificate that the hub's API server sees. On EKS: beta.eks.amazonaws.com/app-serving
    signer: kubernetes.io/kubelet-serving
    # Lets kubeferry approve requests to that signer, and so obtain any kubelet's certificate.
    approveCertificate: false
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    # `diff` runs Helm and Kustomize, as a worker does.
    limits: {memory: 2Gi}

flower:
  enabled: true
  # A Secret whose `password` is that of the user admin. Empty: one is generated.
  passwordSecret: ""
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}

redis:
  # A Secret whose `url` names a Redis of your own. Empty: the chart runs one.
  # If your Sentinels have a password of their own, put it in the same Secret's `sentinelPassword`.
  urlSecret: ""
  # A Secret whose `password`, of letters and digits, is the chart's Redis's. Empty: generated.
  passwordSecret: ""
  image: redis:8.8-alpine
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}

crds:
  # With them come the teams' roles and the admission policy.
  # false if `kubeferry install` or another tool keeps them.
  install: true

serviceAccount:
  annotations: {}

rbac:
  # Propagation only reads the hub. Every other mode writes to it, and so do peering
  # and `pack` through the server.
  writeAnyType: true
  extraRules: []

networkPolicy:
  enabled: true
  # Lists of NetworkPolicy peers. An empty one admits nobody; `kubectl port-forward` still works.
  metricsFrom: [{namespaceSelector: {}}]
  flowerFrom: []
  # It applies once serve.url is set.
  serveFrom: [{namespaceSelector: {}}, {ipBlock: {cidr: 0.0.0.0/0}}, {ipBlock: {cidr: "::/0"}}]
  # It applies once serve.kubelet has an address. An API server is often not a Pod.
  kubeletFrom: [{namespaceSelector: {}}, {ipBlock: {cidr: 0.0.0.0/0}}, {ipBlock: {cidr: "::/0"}}]

disruptionBudgets:
  enabled: true

monitoring:
  # The first two need the Prometheus Operator. `labels` are those that it selects by.
  serviceMonitor: {enabled: false, interval: 30s, labels: {}}
  alerts: {enabled: false, labels: {}}
  # A ConfigMap for Grafana's sidecar.
  dashboard: {enabled: false, labels: {grafana_dashboard: "1"}}

# For worker, watch, beat, serve and Flower: a credential helper and its files, or Redis's authority.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
initContainers: []

# For every Pod, Redis included.
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
# On OpenShift, which assigns IDs itself, the three below are left out unless you change runAsUser.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
