{{/* The parts of the serve Pod that no other process has. Each takes the value `serve`. */}}

{{/* "true" if it listens on the Pod's address. Otherwise only `kubectl port-forward` reaches it. */}}
{{- define "kubeferry.isExposed" -}}
{{- $isProtected := or .tlsSecret .behindProxy .ingress.enabled }}
{{- if and $isProtected (not .url) }}
{{- fail "set serve.url to the https:// URL at which users reach the server" }}
{{- end }}
{{- if and .url (not $isProtected) }}
{{- fail "the server receives users' tokens, so serve.url needs serve.ingress.enabled, serve.tlsSecret or serve.behindProxy" }}
{{- end }}
{{- if and (ne .service.type "ClusterIP") (not .url) }}
{{- fail "serve.service.type needs serve.url, or the server listens only on loopback" }}
{{- end }}
{{- if and .enabled .url }}true{{ end }}
{{- end }}

{{/* The address of the kubelet API, or nothing if that is off. */}}
{{- define "kubeferry.kubeletAddress" -}}
{{- if .enabled }}{{ .kubelet.address | default .kubelet.service.clusterIP }}{{ end }}
{{- end }}

{{- define "kubeferry.lastKubeletPort" -}}
{{- $first := int .kubelet.firstPort }}
{{- $last := sub (add $first .kubelet.ports) 1 }}
{{- if gt $last 65535 }}
{{- fail "serve.kubelet.firstPort and serve.kubelet.ports lead past port 65535" }}
{{- end }}
{{- $last }}
{{- end }}

{{- define "kubeferry.serveEnv" -}}
{{- if and (or .oidc.issuerUrl .oidc.clientId) (not (and .oidc.issuerUrl .oidc.clientId)) }}
{{- fail "OIDC needs both serve.oidc.issuerUrl and serve.oidc.clientId" }}
{{- end }}
{{- $variables := dict
  "SERVER_URL" .url
  "SERVER_BEHIND_PROXY" (and (or .behindProxy .ingress.enabled) "true")
  "SERVER_TLS_CERT_FILE" (and .tlsSecret "/etc/kubeferry/tls/tls.crt")
  "SERVER_TLS_KEY_FILE" (and .tlsSecret "/etc/kubeferry/tls/tls.key")
  "SERVER_CA_FILE" (and .caSecret "/etc/kubeferry/ca/ca.crt")
}}
{{- with include "kubeferry.kubeletAddress" . }}
{{- $_ := set $variables "KUBELET_ADDRESS" . }}
{{- $_ := set $variables "KUBELET_PORTS" (printf "%d-%s" (int $.kubelet.firstPort) (include "kubeferry.lastKubeletPort" $)) }}
{{- $_ := set $variables "KUBELET_SIGNER" $.kubelet.signer }}
{{- end }}
{{- range $name, $value := omit .oidc "loginSecret" }}
{{- $_ := set $variables (print "OIDC_" (snakecase $name | upper)) $value }}
{{- end }}
{{- range $name, $value := $variables }}
{{- if $value }}
- {name: KUBEFERRY_{{ $name }}, value: {{ quote $value }}}
{{- end }}
{{- end }}
{{- with .oidc.loginSecret }}
- name: KUBEFERRY_OIDC_CLIENT_SECRET
  valueFrom:
    secretKeyRef: {name: {{ quote . }}, key: clientSecret}
{{- end }}
{{- end }}
