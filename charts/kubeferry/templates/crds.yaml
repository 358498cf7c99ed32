{{- /* Templates, since Helm never upgrades what lies in a chart's crds/ folder. */}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $_ := set $crd.metadata "labels" (include "kubeferry.labels" $ | fromYaml) }}
{{- $_ := set $crd.metadata "annotations" (include "kubeferry.kept" $ | fromYaml) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
