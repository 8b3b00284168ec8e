{{/* Templates that concern one component take (list $ COMPONENT). */}}

{{- define "autoeg.release" -}}
app.kubernetes.io/name: autoeg
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "autoeg.selector" -}}
{{ include "autoeg.release" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "autoeg.metadata" -}}
{{- $root := first . -}}
{{- if gt (len $root.Release.Name) 44 -}}
{{- fail "the release's name is over 44 characters, too long for its pods' labels" -}}
{{- end -}}
name: {{ $root.Release.Name }}-{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "autoeg.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end }}

{{- define "autoeg.host" -}}
{{ (first .).Release.Name }}-{{ last . }}.{{ (first .).Release.Namespace }}.svc
{{- end }}

{{/* Takes (list $ INDEX). */}}
{{- define "autoeg.shardAddress" -}}
{{ (first .).Release.Name }}-replay-{{ last . }}.{{ include "autoeg.host" (list (first .) "replay") }}:7400
{{- end }}

{{- define "autoeg.replayAddress" -}}
{{- range $index := until (int .Values.replay.shards) -}}
{{ if $index }},{{ end }}{{ include "autoeg.shardAddress" (list $ $index) }}
{{- end -}}
{{- end }}

{{- define "autoeg.scheme" -}}
{{ if .Values.tlsSecret }}https{{ else }}http{{ end }}
{{- end }}

{{- define "autoeg.tutorUrl" -}}
{{ include "autoeg.scheme" . }}://{{ include "autoeg.host" (list . "tutor") }}:7402
{{- end }}

{{- define "autoeg.tokenSecret" -}}
{{ .Values.tokenSecret | default (printf "%s-token" .Release.Name) }}
{{- end }}

{{/* Empty for an outside Redis that has no password. */}}
{{- define "autoeg.passwordSecret" -}}
{{ .Values.redis.passwordSecret | default (ternary (printf "%s-redis" .Release.Name) "" (not .Values.redis.url)) }}
{{- end }}
