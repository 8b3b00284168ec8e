apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "autoeg.metadata" (list . "replay") | nindent 2 }}
spec:
  serviceName: {{ .Release.Name }}-replay
  replicas: {{ .Values.replay.shards }}
  podManagementPolicy: Parallel
  {{- include "autoeg.service" (dict "root" . "name" "replay" "image" .Values.images.server "resources" .Values.replay.resources "ports" (dict "grpc" 7400 "http" 7401) "ready" "/readyz") | nindent 2 }}
            {{- include "autoeg.podIndexEnv" . | nindent 12 }}
            {{- include "autoeg.storeEnv" (list . (printf "%s-replay-$(POD_INDEX)" .Release.Name)) | trim | nindent 12 }}
            - {name: AUTOEG_PORT, value: "7400"}
            - {name: AUTOEG_HTTP_PORT, value: "7401"}
            - {name: AUTOEG_TUTOR_URL, value: {{ include "autoeg.tutorUrl" . | quote }}}
