{{- with .Values.healthRules }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "kubeferry.metadata" (dict "root" $ "name" "kubeferry-health-rules") | nindent 2 }}
data:
  rules.yaml: {{ toYaml . | quote }}
{{- end }}
