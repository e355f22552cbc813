{{/* A StatefulSet's name may have 52 characters, to leave room for its revision hash. */}}
{{- define "dedupconsumer.name" -}}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) -}}
{{- $name | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "dedupconsumer.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* It ends inside `labels`, so that a template can add more. */}}
{{- define "dedupconsumer.metadata" -}}
metadata:
  name: {{ include "dedupconsumer.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "dedupconsumer.selector" . | nindent 4 }}
    app.kubernetes.io/managed-by: {{ .Release.Service }}
    helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end }}
