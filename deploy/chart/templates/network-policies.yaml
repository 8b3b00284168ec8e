{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- /* A rule with no peers would admit everyone, so an empty list gives no rule. */}}
# Closes every pod of the release but for the scraping of metrics. The policies below open the rest.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "autoeg.metadata" (list . "closed") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "autoeg.release" . | nindent 6 }}
  policyTypes: [Ingress]
  {{- with $policy.monitoring }}
  ingress:
    - from: {{- toYaml . | nindent 8 }}
      ports: [{port: http}]
  {{- end }}
{{- $callers := dict "replay" (list "actor" "grafter" "learner") "tutor" (list "grafter" "learner" "replay") }}
{{- if not .Values.redis.url }}{{ $_ := set $callers "redis" (list "replay" "tutor") }}{{ end }}
{{- range $component, $own := $callers }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "autoeg.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "autoeg.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        {{- range $own }}
        - podSelector:
            matchLabels: {{- include "autoeg.selector" (list $ .) | nindent 14 }}
        {{- end }}
        {{- if and $policy.clients (ne $component "redis") }}
        {{- toYaml $policy.clients | nindent 8 }}
        {{- end }}
{{- end }}
{{- end }}
