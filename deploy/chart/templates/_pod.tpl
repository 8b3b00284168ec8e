{{/* A workload's selector, and its pod down to the containers. Takes (list $ COMPONENT USER). */}}
{{- define "autoeg.pod" -}}
{{- $root := first . }}
{{- $component := list $root (index . 1) -}}
selector:
  matchLabels: {{- include "autoeg.selector" $component | nindent 4 }}
template:
  metadata:
    labels: {{- include "autoeg.selector" $component | nindent 6 }}
  spec:
    automountServiceAccountToken: false
    enableServiceLinks: false
    securityContext:
      runAsNonRoot: true
      runAsUser: {{ last . }}
      runAsGroup: {{ last . }}
      fsGroup: {{ last . }}
      seccompProfile: {type: RuntimeDefault}
    {{- with $root.Values.images.pullSecrets }}
    imagePullSecrets:
      {{- range . }}
      - name: {{ quote . }}
      {{- end }}
    {{- end }}
    {{- with pick (get $root.Values (index . 1)) "nodeSelector" "tolerations" "affinity" }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}

{{- define "autoeg.confinement" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/*
The selector and pod of an AutoEG service, ending inside its container's `env`, which the caller goes on with.
Takes a dict: root, name, image, resources, ports, ready (a path), and data (true for a volume at /data).
*/}}
{{- define "autoeg.service" -}}
{{- $scheme := include "autoeg.scheme" .root | upper -}}
{{ include "autoeg.pod" (list .root .name 10001) }}
    volumes:
      - {name: tmp, emptyDir: {}}
      {{- with .root.Values.tlsSecret }}
      - {name: tls, secret: {secretName: {{ quote . }}, defaultMode: 288}}
      {{- end }}
    containers:
      - name: {{ .name }}
        image: {{ quote .image }}
        imagePullPolicy: {{ .root.Values.images.pullPolicy }}
        args: [{{ .name }}]
        terminationMessagePolicy: FallbackToLogsOnError
        {{- include "autoeg.confinement" . | nindent 8 }}
        resources: {{- toYaml .resources | nindent 10 }}
        ports:
          {{- range $name, $port := .ports }}
          - {name: {{ $name }}, containerPort: {{ $port }}}
          {{- end }}
        volumeMounts:
          - {name: tmp, mountPath: /tmp}
          {{- if .data }}
          - {name: data, mountPath: /data}
          {{- end }}
          {{- if .root.Values.tlsSecret }}
          - {name: tls, mountPath: /tls, readOnly: true}
          {{- end }}
        startupProbe:
          httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
          periodSeconds: 2
          timeoutSeconds: 5
          failureThreshold: 150
        livenessProbe:
          httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
          timeoutSeconds: 10
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: {{ .ready }}, port: http, scheme: {{ $scheme }}}
          periodSeconds: 5
          timeoutSeconds: 5
        env:
          {{- include "autoeg.listenEnv" .root | nindent 10 }}
{{- end }}

{{/* Takes a `storage` value. The claim has no labels, since a StatefulSet's claims can never change. */}}
{{- define "autoeg.dataClaim" -}}
volumeClaimTemplates:
  - metadata: {name: data}
    spec:
      accessModes: [ReadWriteOnce]
      {{- with .class }}
      storageClassName: {{ quote . }}
      {{- end }}
      resources:
        requests: {storage: {{ .size }}}
{{- end }}
