{{/* What every AutoEG service is told. */}}
{{- define "autoeg.listenEnv" -}}
- {name: AUTOEG_HOST, value: 0.0.0.0}
- name: AUTOEG_TOKEN
  valueFrom:
    secretKeyRef: {name: {{ include "autoeg.tokenSecret" . | quote }}, key: token}
{{- $own := printf "*.%s.svc" .Release.Namespace }}
- name: AUTOEG_ALLOWED_HOSTS
  value: {{ concat (list $own (printf "%s.cluster.local" $own)) .Values.allowedHosts | join "," | quote }}
{{- if .Values.tlsSecret }}
- {name: AUTOEG_TLS_CERT, value: /tls/tls.crt}
- {name: AUTOEG_TLS_KEY, value: /tls/tls.key}
- {name: AUTOEG_TLS_CA, value: /tls/ca.crt}
{{- end }}
{{- end }}

{{/* The run's settings. Replay takes none, so that changing one does not make it reload its tables. */}}
{{- define "autoeg.runEnv" -}}
{{- $owned := list "allowed_hosts" "health_port" "host" "http_port" "insecure" "linger" "port" "recipe" "replay" "shard" "steps" "store" "task" "tls_ca" "tls_cert" "tls_key" "token" "tutor_port" "tutor_url" -}}
{{- range $name, $_ := .Values.settings }}
{{- if has $name $owned }}
{{- fail (printf "settings.%s is set by the chart: values.yaml says how to change it" $name) }}
{{- end }}
{{- end }}
{{- $run := merge (pick .Values "task" "recipe") (deepCopy .Values.settings) }}
{{- if .Values.steps }}{{ $_ := set $run "steps" .Values.steps }}{{ end }}
{{- include "autoeg.variables" (list "AUTOEG_" $run) }}
{{- end }}

{{/* Takes (list PREFIX SETTINGS). toJson keeps a million from becoming 1e+06, and $$ keeps a $ as text. */}}
{{- define "autoeg.variables" -}}
{{- range $name, $value := last . }}
{{- $variable := print (first $) (upper $name) }}
{{- if kindIs "map" $value }}
{{- include "autoeg.variables" (list (print $variable "__") $value) }}
{{- else if not (kindIs "invalid" $value) }}
- name: {{ $variable | toJson }}
  value: {{ kindIs "string" $value | ternary $value (toJson $value) | replace "$" "$$" | toJson }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes (list $ OWNER). Each owner of journals has its own prefix, so releases can share a Redis. */}}
{{- define "autoeg.storeEnv" -}}
{{- $root := first . }}
{{- $url := $root.Values.redis.url | default (printf "redis://%s:6379" (include "autoeg.host" (list $root "redis"))) }}
{{- if not (regexMatch "^[a-z+]+://[^/?]" $url) }}
{{- fail "redis.url is no URL: write redis://[USER@]HOST[:PORT][/DB]" }}
{{- else if regexMatch "://[^@]*:[^@]*@|[?&][a-z_]*password=[^$]" $url }}
{{- fail "redis.url holds a password, which every reader of the pods would see: use redis.passwordSecret" }}
{{- else if regexMatch "[?&]prefix=" $url }}
{{- fail "redis.url holds a prefix, but the chart gives each shard its own: leave it out" }}
{{- end }}
{{- with include "autoeg.passwordSecret" $root }}
{{- $url = regexReplaceAll "^([a-z+]+://)(([^@/?]*)@)?" $url "${1}${3}:$$(REDIS_PASSWORD)@" }}
- name: REDIS_PASSWORD
  valueFrom:
    secretKeyRef: {name: {{ quote . }}, key: password}
{{- end }}
- name: AUTOEG_STORE
  value: {{ printf "%s%sprefix=%s.%s" $url (contains "?" $url | ternary "&" "?") $root.Release.Namespace (last .) | quote }}
{{- end }}

{{- define "autoeg.podIndexEnv" -}}
- name: POD_INDEX
  valueFrom:
    fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}
{{- end }}

{{/* What actors and the learner are told. */}}
{{- define "autoeg.trainEnv" -}}
{{ include "autoeg.runEnv" . }}
- {name: AUTOEG_REPLAY, value: {{ include "autoeg.replayAddress" . | quote }}}
- {name: AUTOEG_HEALTH_PORT, value: "7403"}
- {name: AUTOEG_LINGER, value: "true"}
{{- end }}
