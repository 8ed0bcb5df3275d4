# A Secret, since the config may have a webhook's URL.
apiVersion: v1
kind: Secret
metadata:
  {{- include "retaind.metadata" . | nindent 2 }}
data:
  retaind.yaml: {{ printf "%s\n" (include "retaind.config" .) | b64enc }}
