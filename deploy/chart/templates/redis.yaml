{{- if not .Values.redis.url }}
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "autoeg.metadata" (list . "redis") | nindent 2 }}
spec:
  serviceName: {{ .Release.Name }}-redis
  replicas: 1
  podManagementPolicy: Parallel
  {{- include "autoeg.dataClaim" .Values.redis.storage | nindent 2 }}
  {{- include "autoeg.pod" (list . "redis" 999) | nindent 2 }}
      containers:
        - name: redis
          image: {{ quote .Values.redis.image }}
          # The password goes in by standard input, since anyone on the node can read a command line.
          command:
            - sh
            - -c
            - |
              exec redis-server - "$@" <<CONFIG
              requirepass "$REDISCLI_AUTH"
              CONFIG
            - sh
          args: [--port, "6379", --bind, 0.0.0.0, --dir, /data, --save, "",
                 --appendonly, "yes", --appendfsync, always, --rdbcompression, "no",
                 --maxmemory, {{ .Values.redis.maxmemory }}, --maxmemory-policy, noeviction]
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: {{ include "autoeg.passwordSecret" . | quote }}, key: password}
          {{- include "autoeg.confinement" . | nindent 10 }}
          resources: {{- toYaml .Values.redis.resources | nindent 12 }}
          ports:
            - {name: redis, containerPort: 6379}
          volumeMounts:
            - {name: data, mountPath: /data}
          # Redis listens while it loads its log, but answers PING only afterwards.
          livenessProbe:
            tcpSocket: {port: redis}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            exec:
              command: [redis-cli, -e, -p, "6379", ping]
            periodSeconds: 5
            timeoutSeconds: 5
{{- end }}
