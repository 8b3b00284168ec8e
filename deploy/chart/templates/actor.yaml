# Actors wait for the learner by design, which must not hold up a rollout: so ready means alive.
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "autoeg.metadata" (list . "actor") | nindent 2 }}
spec:
  replicas: {{ .Values.actor.replicas }}
  {{- include "autoeg.service" (dict "root" . "name" "actor" "image" .Values.images.train "resources" .Values.actor.resources "ports" (dict "http" 7403) "ready" "/healthz") | nindent 2 }}
            {{- include "autoeg.trainEnv" . | trim | nindent 12 }}
