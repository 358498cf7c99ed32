{{- $needed := dict
  "kubeferry-redis" (not (or .Values.redis.urlSecret .Values.redis.passwordSecret))
  "kubeferry-flower" (and .Values.flower.enabled (not .Values.flower.passwordSecret))
}}
{{- range $name, $isNeeded := $needed }}
{{- if $isNeeded }}
{{- $earlier := lookup "v1" "Secret" $.Release.Namespace $name }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "kubeferry.metadata" (dict "root" $ "name" $name) | nindent 2 }}
data:
  password: {{ dig "data" "password" (randAlphaNum 32 | b64enc) $earlier | quote }}
{{- end }}
{{- end }}
