apiVersion: v1
kind: Service
metadata:
  {{- include "retaind.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "retaind.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 9793, targetPort: http}
