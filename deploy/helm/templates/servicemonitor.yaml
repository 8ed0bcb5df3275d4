{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "retaind.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "retaind.selector" . | nindent 6 }}
  endpoints:
    - port: http
      honorLabels: true
      # A new pod goes on with the same series, so that no alert ends or begins with a restart.
      relabelings:
        - {action: replace, targetLabel: instance, replacement: {{ include "retaind.name" . }}.{{ .Release.Namespace }}}
        - {action: labeldrop, regex: pod}
      {{- with .Values.serviceMonitor.endpoint }}{{ toYaml . | nindent 6 }}{{ end }}
{{- end }}
