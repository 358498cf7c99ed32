{{- $values := .Values }}
{{- $host := ternary (printf "[%s]" $values.listenAddress) $values.listenAddress (contains ":" $values.listenAddress) }}
{{- $podHost := ternary "[$(POD_IP)]" "$(POD_IP)" (contains ":" $values.listenAddress) }}
{{- $image := printf "%s:%s" $values.image.repository ($values.image.tag | default $.Chart.AppVersion) }}
{{- $isExposed := include "kubeferry.isExposed" $values.serve }}
{{- range $process := list "worker" "watch" "beat" "serve" "flower" }}
{{- $own := get $values $process }}
{{- $isFlower := eq $process "flower" }}
{{- $isServe := eq $process "serve" }}
{{- $renders := has $process (list "worker" "serve") }}
{{- if dig "enabled" true $own }}
{{- $pod := dict "root" $ "component" $process }}
{{- $probe := ternary "{path: /healthcheck, port: http}" "{path: /healthz, port: metrics}" $isFlower }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "kubeferry.metadata" (dict "root" $ "name" (print "kubeferry-" $process)) | nindent 2 }}
spec:
  {{- if $isFlower }}
  replicas: 1
  {{- else if eq (dig "autoscaling" "mode" "none" $own) "none" }}
  replicas: {{ $own.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "kubeferry.selector" $process | nindent 6 }}
  template:
    metadata: {{- include "kubeferry.podMetadata" $pod | nindent 6 }}
    spec:
      {{- include "kubeferry.podSpec" $pod | nindent 6 }}
      {{- if has $process (list "worker" "watch" "serve") }}
      serviceAccountName: kubeferry
      {{- else }}
      automountServiceAccountToken: false
      {{- end }}
      {{- with $values.initContainers }}
      initContainers: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: {{ $process }}
          image: {{ quote $image }}
          imagePullPolicy: {{ $values.image.pullPolicy }}
          command: [kubeferry, {{ $process }}]
          env:
            {{- if $values.redis.urlSecret }}
            - name: KUBEFERRY_REDIS_URL
              valueFrom:
                secretKeyRef: {name: {{ $values.redis.urlSecret | quote }}, key: url}
            - name: KUBEFERRY_REDIS_SENTINEL_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ $values.redis.urlSecret | quote }}, key: sentinelPassword, optional: true}
            {{- else }}
            - name: REDIS_PASSWORD
              {{- include "kubeferry.redisPassword" $ | nindent 14 }}
            - name: KUBEFERRY_REDIS_URL
              value: redis://:$(REDIS_PASSWORD)@kubeferry-redis:6379/0
            {{- end }}
            {{- if $isFlower }}
            - name: ADMIN_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ $own.passwordSecret | default "kubeferry-flower" | quote }}, key: password}
            - name: KUBEFERRY_FLOWER_BASIC_AUTH
              value: admin:$(ADMIN_PASSWORD)
            - name: KUBEFERRY_FLOWER_ADDRESS
              value: "{{ $host }}:5555"
            {{- else }}
            - name: KUBEFERRY_METRICS_ADDRESS
              value: "{{ $host }}:9090"
            {{- end }}
            {{- if $isServe }}
            - name: KUBEFERRY_SERVER_ADDRESS
              value: "{{ ternary $host "127.0.0.1" (eq $isExposed "true") }}:8080"
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - name: KUBEFERRY_GATEWAY_ADDRESS
              value: "{{ $podHost }}:8081"
            - name: KUBEFERRY_AGENT_IMAGE
              value: {{ $values.agentImage | default $image | quote }}
            {{- include "kubeferry.serveEnv" $own | trim | nindent 12 }}
            {{- end }}
            {{- if $renders }}
            - name: XDG_CACHE_HOME
              value: /tmp/cache
            {{- end }}
            {{- range $name, $value := $values.settings }}
            - name: {{ $name }}
              {{- /* Through JSON, or a large number would be written with an exponent. */}}
              value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}
            {{- end }}
            {{- with $values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {{ ternary "{name: http, containerPort: 5555}" "{name: metrics, containerPort: 9090}" $isFlower }}
            {{- if $isServe }}
            - {name: api, containerPort: 8080}
            - {name: gateway, containerPort: 8081}
            {{- end }}
          {{- if and $isServe $isExposed }}
          readinessProbe:
            tcpSocket: {port: api}
            periodSeconds: 5
          {{- end }}
          startupProbe:
            httpGet: {{ $probe }}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {{ $probe }}
            periodSeconds: 15
            timeoutSeconds: 10
            failureThreshold: 4
          resources: {{- toYaml $own.resources | nindent 12 }}
          securityContext: {{- toYaml $values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if $renders }}
            - {name: downloads, mountPath: /tmp/cache}
            {{- end }}
            {{- if and $isServe $own.tlsSecret }}
            - {name: serve-tls, mountPath: /etc/kubeferry/tls, readOnly: true}
            {{- end }}
            {{- if and $isServe $own.caSecret }}
            - {name: serve-ca, mountPath: /etc/kubeferry/ca, readOnly: true}
            {{- end }}
            {{- with $values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        # In memory, as client keys and Helm values pass through it.
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: {{ ternary "256Mi" "64Mi" $renders }}}
        {{- if $renders }}
        # The cache of repositories and charts keeps 1 GiB, and more while downloads are in use.
        - name: downloads
          emptyDir: {sizeLimit: 4Gi}
        {{- end }}
        {{- if and $isServe $own.tlsSecret }}
        - name: serve-tls
          secret: {secretName: {{ quote $own.tlsSecret }}}
        {{- end }}
        {{- if and $isServe $own.caSecret }}
        - name: serve-ca
          secret: {secretName: {{ quote $own.caSecret }}, items: [{key: ca.crt, path: ca.crt}]}
        {{- end }}
        {{- with $values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
{{- end }}
