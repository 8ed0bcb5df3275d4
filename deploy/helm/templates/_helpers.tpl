{{/* The name becomes the scrape's job, in which the alert rules look for "retaind". */}}
{{- define "retaind.name" -}}
{{- if contains "retaind" .Release.Name }}{{ .Release.Name }}{{ else }}{{ .Release.Name }}-retaind{{ end -}}
{{- end }}

{{- define "retaind.selector" -}}
app.kubernetes.io/name: retaind
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "retaind.metadata" -}}
name: {{ include "retaind.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "retaind.selector" . | nindent 2 }}
{{- end }}

{{- define "retaind.config" -}}
{{- $config := deepCopy .Values.config }}
{{- if not $config.kafka.bootstrap }}
  {{- fail "set config.kafka.bootstrap, as in --set config.kafka.bootstrap=kafka:9092" }}
{{- end }}
{{- range list "listen" "state_dir" "log_dirs" "server_properties" }}
  {{- if hasKey $config . }}
    {{- fail (printf "remove config.%s: the chart runs an agent with no disk, and sets listen and state_dir" .) }}
  {{- end }}
{{- end }}
{{- if and (eq (lower (toString $config.mode)) "enforce") (not $config.kafka.cluster_id) }}
  {{- fail "mode: enforce needs config.kafka.cluster_id; `retaind status` shows it" }}
{{- end }}
{{- if and .Values.loginSecret (not $config.kafka.client_properties) }}
  {{- $_ := set $config.kafka "client_properties" "/etc/retaind-login/client.properties" }}
{{- end }}
{{- if not $config.strimzi }}
  {{- $_ := unset $config "strimzi" }}
{{- end }}
{{- /* Helm reads a bare off as false. */}}
{{- if and $config.doctor (eq (toString $config.doctor.schedule) "false") }}
  {{- $_ := set $config.doctor "schedule" "off" }}
{{- end }}
{{- /* A reload that has lost its rules must say that it means it. */}}
{{- $_ := set $config "rules" ($config.rules | default list) }}
{{- toYaml (merge (dict "listen" ":9793" "state_dir" "/var/lib/retaind") $config) }}
{{- end }}

{{/* The files are links to the one copy in deploy. A checkout without links has only their targets' names. */}}
{{- define "retaind.linkedFile" -}}
{{- $text := .root.Files.Get .path }}
{{- if not (contains "\n" $text) }}
  {{- fail (printf "%s is not a link here: clone with `git -c core.symlinks=true`" .path) }}
{{- end }}
{{- $text }}
{{- end }}
