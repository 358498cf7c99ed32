{{/* A hub has one kubeferry, so names and selectors do not depend on the release's name. */}}

{{- define "kubeferry.labels" -}}
app.kubernetes.io/name: kubeferry
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes a component's name. */}}
{{- define "kubeferry.selector" -}}
app.kubernetes.io/name: kubeferry
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Takes the root, a name and optionally more labels. */}}
{{- define "kubeferry.metadata" -}}
name: {{ .name }}
namespace: {{ .root.Release.Namespace }}
labels:
  {{- merge (dict) (.labels | default dict) (include "kubeferry.labels" .root | fromYaml) | toYaml | nindent 2 }}
{{- end }}

{{/* Annotations for what must outlive the release. */}}
{{- define "kubeferry.kept" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Delete=false,Prune=false
{{- end }}
