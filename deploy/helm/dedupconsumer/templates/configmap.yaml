{{- if not (kindIs "string" .Values.config) }}
{{- fail "config must be the text of a configuration file: use --set-file config=dedup.yaml, or `config: |`" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
{{ include "dedupconsumer.metadata" . }}
data:
  dedup.yaml: {{ required "config is required: use --set-file config=dedup.yaml" .Values.config | quote }}
