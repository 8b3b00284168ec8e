# Grafter N serves shard N. It stores nothing: a StatefulSet only gives it its number.
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "autoeg.metadata" (list . "grafter") | nindent 2 }}
spec:
  serviceName: {{ .Release.Name }}-grafter
  replicas: {{ .Values.replay.shards }}
  podManagementPolicy: Parallel
  {{- include "autoeg.service" (dict "root" . "name" "grafter" "image" .Values.images.server "resources" .Values.grafter.resources "ports" (dict "http" 7403) "ready" "/readyz") | nindent 2 }}
            {{- include "autoeg.podIndexEnv" . | nindent 12 }}
            {{- include "autoeg.runEnv" . | trim | nindent 12 }}
            - {name: AUTOEG_SHARD, value: $(POD_INDEX)}
            - {name: AUTOEG_REPLAY, value: {{ include "autoeg.shardAddress" (list . "$(POD_INDEX)") | quote }}}
            - {name: AUTOEG_HEALTH_PORT, value: "7403"}
            - {name: AUTOEG_TUTOR_URL, value: {{ include "autoeg.tutorUrl" . | quote }}}
