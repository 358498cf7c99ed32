{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "kubeferry.metadata" (dict "root" . "name" "kubeferry") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: kubeferry}
  # Egress stays open: a member can be anywhere.
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 6379}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: kubeferry}
    {{- if .Values.serve.enabled }}
    # The gateway, which leads to the agents.
    - ports: [{port: 8081}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: kubeferry}
            matchExpressions:
              - {key: app.kubernetes.io/component, operator: In, values: [worker, watch, serve]}
    {{- end }}
    {{- with .Values.networkPolicy.metricsFrom }}
    - ports: [{port: 9090}]
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
    {{- if and (include "kubeferry.isExposed" .Values.serve) .Values.networkPolicy.serveFrom }}
    - ports: [{port: 8080}]
      from: {{- toYaml .Values.networkPolicy.serveFrom | nindent 8 }}
    {{- end }}
    {{- if and (include "kubeferry.kubeletAddress" .Values.serve) .Values.networkPolicy.kubeletFrom }}
    - ports: [{port: {{ int .Values.serve.kubelet.firstPort }}, endPort: {{ include "kubeferry.lastKubeletPort" .Values.serve }}}]
      from: {{- toYaml .Values.networkPolicy.kubeletFrom | nindent 8 }}
    {{- end }}
    {{- with .Values.networkPolicy.flowerFrom }}
    - ports: [{port: 5555}]
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
{{- end }}
