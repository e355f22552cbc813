{{- if .Values.autoscaling.enabled }}
{{- $name := include "dedupconsumer.name" . }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
{{ include "dedupconsumer.metadata" . }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: {{ $name }}}
  minReplicaCount: {{ .Values.autoscaling.minReplicas }}
  maxReplicaCount: {{ .Values.autoscaling.maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      # Each change moves partitions, and their lag grows while they are restored.
      behavior:
        scaleUp:
          stabilizationWindowSeconds: 300
        scaleDown:
          stabilizationWindowSeconds: 1800
          policies: [{type: Pods, value: 1, periodSeconds: 900}]
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ required "autoscaling.prometheusURL is required" .Values.autoscaling.prometheusURL | quote }}
        query: sum(max by (topic, partition) (dedupconsumer_partition_lag_records{namespace="{{ .Release.Namespace }}", pod=~"{{ $name }}-[0-9]+"}))
        threshold: {{ int64 .Values.autoscaling.lagPerReplica | quote }}
        ignoreNullValues: "false" # no answer is not the same as no lag
{{- end }}
