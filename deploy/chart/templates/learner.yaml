{{- if .Values.learner.enabled }}
{{- $resources := deepCopy (.Values.learner.resources | default dict) }}
{{- with .Values.learner.gpus }}
{{- if not $.Values.learner.image }}
{{- fail "learner.gpus needs learner.image: build the train target with the TORCH_INDEX of your CUDA version" }}
{{- end }}
{{- $resources = merge $resources (dict "limits" (dict $.Values.learner.gpuResource .)) }}
{{- end }}
# The learner waits for actors by design, which must not hold up a rollout: so ready means alive.
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "autoeg.metadata" (list . "learner") | nindent 2 }}
spec:
  serviceName: {{ .Release.Name }}-learner
  replicas: 1
  podManagementPolicy: Parallel
  {{- include "autoeg.dataClaim" .Values.learner.storage | nindent 2 }}
  {{- include "autoeg.service" (dict "root" . "name" "learner" "image" (.Values.learner.image | default .Values.images.train) "resources" $resources "ports" (dict "http" 7403) "ready" "/healthz" "data" true) | nindent 2 }}
            {{- include "autoeg.trainEnv" . | trim | nindent 12 }}
            - {name: AUTOEG_TUTOR_URL, value: {{ include "autoeg.tutorUrl" . | quote }}}
{{- end }}
