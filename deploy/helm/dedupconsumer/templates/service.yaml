apiVersion: v1
kind: Service
{{ include "dedupconsumer.metadata" . }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true # a restore is worth watching too
  selector:
    {{- include "dedupconsumer.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 9464, targetPort: http}
