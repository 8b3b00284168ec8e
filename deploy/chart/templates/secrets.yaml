{{- $keys := dict }}
{{- if not .Values.tokenSecret }}{{ $_ := set $keys "token" "token" }}{{ end }}
{{- if not (or .Values.redis.url .Values.redis.passwordSecret) }}{{ $_ := set $keys "redis" "password" }}{{ end }}
{{- range $component, $key := $keys }}
{{- /* An upgrade finds the Secret of the install, and keeps its value. */}}
{{- $found := lookup "v1" "Secret" $.Release.Namespace (printf "%s-%s" $.Release.Name $component) }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "autoeg.metadata" (list $ $component) | nindent 2 }}
type: Opaque
data:
  {{ $key }}: {{ dig "data" $key (randAlphaNum 43 | b64enc) $found | quote }}
{{- end }}
