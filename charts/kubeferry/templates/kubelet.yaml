{{- $kubelet := .Values.serve.kubelet }}
{{- $isOn := include "kubeferry.kubeletAddress" .Values.serve }}
{{- if and $isOn (not .Values.rbac.writeAnyType) }}
{{- fail "serve.kubelet needs rbac.writeAnyType, as virtual Nodes do" }}
{{- end }}
{{- /* A load balancer has to exist before its address is known. */}}
{{- if or $isOn (and .Values.serve.enabled (eq $kubelet.service.type "LoadBalancer")) }}
apiVersion: v1
kind: Service
metadata:
  {{- include "kubeferry.metadata" (dict "root" . "name" "kubeferry-kubelet") | nindent 2 }}
  {{- with $kubelet.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $kubelet.service.type }}
  {{- with $kubelet.service.clusterIP }}
  clusterIP: {{ quote . }}
  {{- end }}
  selector: {{- include "kubeferry.selector" "serve" | nindent 4 }}
  # The port says which cluster calls, so nothing on the way may change it, or terminate TLS.
  ports:
    {{- range untilStep (int $kubelet.firstPort) (include "kubeferry.lastKubeletPort" .Values.serve | add1 | int) 1 }}
    - {name: kubelet-{{ . }}, port: {{ . }}}
    {{- end }}
{{- end }}
