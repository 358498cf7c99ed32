{{- /* The namespace is not the chart's, so uninstalling leaves the members' credentials alone. */}}
{{- if ne .Release.Namespace "kubeferry-system" }}
{{- fail "kubeferry lives in kubeferry-system; add --namespace kubeferry-system --create-namespace" }}
{{- end }}
{{- with .Values.hubId }}
{{- $earlier := lookup "v1" "ConfigMap" "kubeferry-system" "kubeferry-hub" }}
{{- $present := dig "data" "id" . $earlier }}
{{- if ne $present . }}
{{- fail (printf "this hub's ID is already %s, and its copies carry it; set hubId to that" $present) }}
{{- end }}
{{- /* Helm would refuse to take over one that kubeferry made. */}}
{{- if or (not $earlier) (dig "metadata" "annotations" "helm.sh/resource-policy" "" $earlier) }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "kubeferry.metadata" (dict "root" $ "name" "kubeferry-hub") | nindent 2 }}
  annotations: {{- include "kubeferry.kept" $ | nindent 4 }}
data:
  id: {{ quote . }}
{{- end }}
{{- end }}
