{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{ include "dedupconsumer.metadata" . }}
    {{- with .Values.podMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "dedupconsumer.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
{{- end }}
