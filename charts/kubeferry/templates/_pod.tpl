{{/* What all Pods share. Both take the root and a component's name. */}}

{{- define "kubeferry.podMetadata" -}}
labels:
  {{- merge (include "kubeferry.selector" .component | fromYaml) .root.Values.podLabels | toYaml | nindent 2 }}
{{- with .root.Values.podAnnotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "kubeferry.podSpec" -}}
enableServiceLinks: false
securityContext: {{- toYaml .root.Values.podSecurityContext | nindent 2 }}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "kubeferry.selector" .component | nindent 8 }}
{{- range $field, $value := pick .root.Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- if $value }}
{{ $field }}: {{- toYaml $value | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{- define "kubeferry.redisPassword" -}}
valueFrom:
  secretKeyRef: {name: {{ .Values.redis.passwordSecret | default "kubeferry-redis" | quote }}, key: password}
{{- end }}
