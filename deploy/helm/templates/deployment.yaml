{{- $name := include "retaind.name" . }}
{{- $config := include "retaind.config" . | fromYaml }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "retaind.metadata" . | nindent 2 }}
spec:
  replicas: 1
  # One agent at a time can have the state.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "retaind.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "retaind.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        # These keys need a restart. Any other change is reloaded.
        checksum/restart: {{ list $config.kafka.bootstrap $config.kafka.client_properties $config.web_config $config.metrics | toJson | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: {{ hasKey $config "strimzi" }}
      enableServiceLinks: false
      securityContext: {{ toJson .Values.podSecurityContext }}
      {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      containers:
        - name: retaind
          image: {{ printf "%s:%s" (required "set image.repository" .Values.image.repository) (required "set image.tag" .Values.image.tag) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run, --config, /etc/retaind/retaind.yaml]
          terminationMessagePolicy: FallbackToLogsOnError
          ports:
            - {name: http, containerPort: 9793}
          # Not /-/ready: the page and the metrics matter most while a broker is down.
          readinessProbe:
            tcpSocket: {port: http}
          {{- /* A probe would need the web_config's password in the clear. */}}
          {{- if not $config.web_config }}
          livenessProbe:
            httpGet: {path: /-/healthy, port: http}
            periodSeconds: 30
            timeoutSeconds: 5
            failureThreshold: 20
          {{- end }}
          securityContext: {{ toJson .Values.securityContext }}
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            - {name: config, mountPath: /etc/retaind, readOnly: true}
            - {name: state, mountPath: /var/lib/retaind}
            {{- if .Values.loginSecret }}
            - {name: login, mountPath: /etc/retaind-login, readOnly: true}
            {{- end }}
            {{- range $index, $secret := .Values.extraSecrets }}
            - {name: secret-{{ $index }}, mountPath: {{ printf "/etc/retaind-secrets/%s" $secret | quote }}, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: config
          secret: {secretName: {{ $name }}, defaultMode: 0440}
        - name: state
          {{- if .Values.persistence.enabled }}
          persistentVolumeClaim: {claimName: {{ .Values.persistence.existingClaim | default $name | quote }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- with .Values.loginSecret }}
        - name: login
          secret: {secretName: {{ quote . }}, defaultMode: 0440}
        {{- end }}
        {{- range $index, $secret := .Values.extraSecrets }}
        - name: secret-{{ $index }}
          secret: {secretName: {{ quote $secret }}, defaultMode: 0440}
        {{- end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
