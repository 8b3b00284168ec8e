{{- $ports := dict "replay" (dict "grpc" 7400 "http" 7401) "tutor" (dict "http" 7402) "grafter" (dict "http" 7403) "actor" (dict "http" 7403) }}
{{- if .Values.learner.enabled }}{{ $_ := set $ports "learner" (dict "http" 7403) }}{{ end }}
{{- if not .Values.redis.url }}{{ $_ := set $ports "redis" (dict "redis" 6379) }}{{ end }}
{{- range $component, $named := $ports }}
---
apiVersion: v1
kind: Service
metadata: {{- include "autoeg.metadata" (list $ $component) | nindent 2 }}
spec:
  {{- if not (has $component (list "redis" "tutor")) }}
  # Callers choose the pod. One that is not ready tells them why, where a missing name would tell nothing.
  clusterIP: None
  publishNotReadyAddresses: true
  {{- end }}
  selector: {{- include "autoeg.selector" (list $ $component) | nindent 4 }}
  ports:
    {{- range $name, $port := $named }}
    - {name: {{ $name }}, port: {{ $port }}, targetPort: {{ $name }}}
    {{- end }}
{{- end }}
