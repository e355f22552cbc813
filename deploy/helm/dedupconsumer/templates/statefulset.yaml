# The pods keep nothing on disk. This is a StatefulSet for their stable names,
# with which a pod that restarts gets its partitions back without a rebalance.
apiVersion: apps/v1
kind: StatefulSet
{{ include "dedupconsumer.metadata" . }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  serviceName: {{ include "dedupconsumer.name" . }}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "dedupconsumer.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "dedupconsumer.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        checksum/config: {{ toString .Values.config | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- range $key, $value := pick .Values "serviceAccountName" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "dedupconsumer.selector" . | nindent 14 }}
      containers:
        - name: dedupconsumer
          image: {{ required "image is required: build deploy/Dockerfile, push it, and use --set image=NAME:TAG" .Values.image | quote }}
          args:
            - run
            - --config=/etc/dedupconsumer/config/dedup.yaml
            - --instance-id=$(POD_NAME)
            - --http=:9464
            - --log-format={{ .Values.logFormat }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with .Values.secrets.env }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: http, containerPort: 9464}
          # A rolling update waits for each pod's restore.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # Slow to act, since a restart costs a restore and cannot mend the brokers.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/dedupconsumer/config, readOnly: true}
            {{- if .Values.secrets.files }}
            - {name: secrets, mountPath: /etc/dedupconsumer/secrets, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "dedupconsumer.name" . }}}
        {{- with .Values.secrets.files }}
        - name: secrets
          secret: {secretName: {{ quote . }}}
        {{- end }}
