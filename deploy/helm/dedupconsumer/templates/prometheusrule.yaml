{{- if .Values.alerts.rules }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "dedupconsumer.metadata" . }}
    {{- with .Values.alerts.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- .Values.alerts.rules | nindent 2 }}
{{- end }}
