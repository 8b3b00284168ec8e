apiVersion: apps/v1
kind: Deployment
metadata: {{- include "autoeg.metadata" (list . "tutor") | nindent 2 }}
spec:
  replicas: 1
  # A journal has one owner at a time.
  strategy: {type: Recreate}
  {{- include "autoeg.service" (dict "root" . "name" "tutor" "image" .Values.images.server "resources" .Values.tutor.resources "ports" (dict "http" 7402) "ready" "/readyz") | nindent 2 }}
            {{- include "autoeg.storeEnv" (list . (printf "%s-tutor" .Release.Name)) | trim | nindent 12 }}
            {{- include "autoeg.runEnv" . | trim | nindent 12 }}
            - {name: AUTOEG_TUTOR_PORT, value: "7402"}
