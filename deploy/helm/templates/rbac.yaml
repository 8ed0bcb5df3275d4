apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "retaind.metadata" . | nindent 2 }}
automountServiceAccountToken: false
{{- with .Values.config.strimzi }}
{{- /* Releases of one name in several namespaces can share the KafkaTopics' namespace. */}}
{{- $role := printf "%s.%s" (include "retaind.name" $) $.Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $role }}
  namespace: {{ quote .namespace }}
rules:
  - apiGroups: [kafka.strimzi.io]
    resources: [kafkatopics]
    verbs: [get, list, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $role }}
  namespace: {{ quote .namespace }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "retaind.name" $ }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
