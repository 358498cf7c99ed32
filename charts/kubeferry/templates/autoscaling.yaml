{{- $metadata := include "kubeferry.metadata" (dict "root" . "name" "kubeferry-worker") }}
{{- with .Values.worker.autoscaling }}
{{- if eq .mode "hpa" }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- $metadata | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: kubeferry-worker}
  minReplicas: {{ .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .cpuPercent }}}
{{- else if eq .mode "keda" }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{- $metadata | nindent 2 }}
spec:
  scaleTargetRef: {name: kubeferry-worker}
  minReplicaCount: {{ .minReplicas }}
  maxReplicaCount: {{ .maxReplicas }}
  triggers:
    # Not KEDA's Redis trigger: Celery's list holds only the head of the backlog.
    - type: prometheus
      metadata:
        serverAddress: {{ required "mode keda needs worker.autoscaling.prometheusUrl" .prometheusUrl | quote }}
        query: sum(max by (lane) (kubeferry_queue_depth))
        threshold: {{ .keysPerWorker | int | quote }}
{{- end }}
{{- end }}
