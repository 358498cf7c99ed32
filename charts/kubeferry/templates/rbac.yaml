apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "kubeferry.metadata" (dict "root" . "name" "kubeferry") | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubeferry
  labels: {{- include "kubeferry.labels" . | nindent 4 }}
rules:
  # Any type may be a source.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [get, list, watch]
  # Finalizers and status.
  - apiGroups: [kubeferry.dev, core.kubefed.io, types.kubefed.io]
    resources: ["*"]
    verbs: [update, patch]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, update, patch]
  {{- if .Values.serve.enabled }}
  # Who the server's callers are, and what they may do.
  - apiGroups: [authentication.k8s.io, authorization.k8s.io]
    resources: [tokenreviews, subjectaccessreviews]
    verbs: [create]
  {{- end }}
  {{- if .Values.rbac.writeAnyType }}
  # Status that comes back, virtual Nodes with their Leases and Pods, and tenants' workloads.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [create, update, patch, delete]
  # A peer's roles.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, clusterroles]
    verbs: [bind, escalate]
  {{- end }}
  {{- if and (include "kubeferry.kubeletAddress" .Values.serve) .Values.serve.kubelet.approveCertificate }}
  # The certificate of the kubelet API.
  - apiGroups: [certificates.k8s.io]
    resources: [signers]
    resourceNames: [{{ quote .Values.serve.kubelet.signer }}]
    verbs: [approve]
  {{- end }}
  {{- with .Values.rbac.extraRules }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubeferry
  labels: {{- include "kubeferry.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubeferry}
subjects:
  - {kind: ServiceAccount, namespace: {{ .Release.Namespace }}, name: kubeferry}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "kubeferry.metadata" (dict "root" . "name" "kubeferry") | nindent 2 }}
rules:
  # Renewed tokens, and the revisions of rollouts.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, patch, delete]
  # The hub's ID.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  {{- if .Values.serve.enabled }}
  # The server's URL.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kubeferry-server]
    verbs: [patch]
  # Lets the server name its caller in an approval. Only kubeferry's admission policy reads this.
  - apiGroups: [kubeferry.dev]
    resources: [users]
    verbs: [impersonate]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "kubeferry.metadata" (dict "root" . "name" "kubeferry") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kubeferry}
subjects:
  - {kind: ServiceAccount, namespace: {{ .Release.Namespace }}, name: kubeferry}
