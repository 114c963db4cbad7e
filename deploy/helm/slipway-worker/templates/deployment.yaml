{{- $temporal := .Values.temporal }}
{{- $secrets := dict "client" $temporal.clientCertificateSecret "ca" $temporal.caSecret "kube" .Values.kubeconfigSecret }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "labels" . | nindent 8 }}
      # The worker reads its files once, so a change to them must replace it.
      annotations: {{ merge (dict "slipway.dev/config" (include "files" . | sha256sum)) .Values.podAnnotations | toJson }}
    spec:
      serviceAccountName: {{ .Release.Name | quote }}
      automountServiceAccountToken: {{ ne (dig "credentials" "secret" "" .Values.cloudConfig) "" }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "labels" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: {{ required "image is required: build one from the Dockerfile" .Values.image | quote }}
          args: [worker, --config=/etc/slipway/worker.yaml, --cloud-config=/etc/slipway/cloud.yaml, "--listen=:9464", --log-format=json]
          env:
            - {name: TEMPORAL_ADDRESS, value: {{ required "temporal.address is required" $temporal.address | quote }}}
            - {name: TEMPORAL_NAMESPACE, value: {{ quote $temporal.namespace }}}
            - {name: XDG_CACHE_HOME, value: /tmp}
            {{- with $temporal.apiKeySecret }}
            - {name: TEMPORAL_API_KEY, valueFrom: {secretKeyRef: {name: {{ quote . }}, key: apiKey}}}
            {{- end }}
            {{- if $secrets.client }}
            - {name: TEMPORAL_TLS_CLIENT_CERT_PATH, value: /var/run/slipway/client/tls.crt}
            - {name: TEMPORAL_TLS_CLIENT_KEY_PATH, value: /var/run/slipway/client/tls.key}
            {{- end }}
            {{- if $secrets.ca }}
            - {name: TEMPORAL_TLS_SERVER_CA_CERT_PATH, value: /var/run/slipway/ca/ca.crt}
            {{- end }}
            {{- if $secrets.kube }}
            - {name: KUBECONFIG, value: /var/run/slipway/kube/kubeconfig}
            {{- end }}
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 9464}
          # The worker listens only once Temporal has answered.
          startupProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 2, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, timeoutSeconds: 5}
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/slipway, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- range $name, $secret := $secrets }}{{ if $secret }}
            - {name: {{ $name }}, mountPath: /var/run/slipway/{{ $name }}, readOnly: true}
            {{- end }}{{ end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ .Release.Name | quote }}}}
        - {name: tmp, emptyDir: {}}
        {{- range $name, $secret := $secrets }}{{ if $secret }}
        - {name: {{ $name }}, secret: {secretName: {{ quote $secret }}}}
        {{- end }}{{ end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
