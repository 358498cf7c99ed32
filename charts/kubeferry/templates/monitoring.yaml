{{- $monitoring := .Values.monitoring }}
{{- if $monitoring.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "kubeferry.metadata" (dict "root" . "name" "kubeferry" "labels" $monitoring.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "kubeferry.selector" "metrics" | nindent 6 }}
  endpoints:
    - {port: metrics, interval: {{ $monitoring.serviceMonitor.interval }}}
{{- end }}
{{- if $monitoring.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "kubeferry.metadata" (dict "root" . "name" "kubeferry" "labels" $monitoring.alerts.labels) | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "kubeferry.metadata" (dict "root" . "name" "kubeferry-dashboard" "labels" $monitoring.dashboard.labels) | nindent 2 }}
data:
  kubeferry.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
