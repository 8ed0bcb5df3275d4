{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "retaind.metadata" . | nindent 2 }}
    {{- with .Values.dashboard.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  retaind.json: |
    {{- include "retaind.linkedFile" (dict "root" . "path" "files/retaind.json") | nindent 4 }}
{{- end }}
