{{- define "nodelock.container" -}}
image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
resources: {{ toJson .Values.resources }}
env:
  - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
  {{- range .Values.extraEnvVars }}
  - {{ toJson . }}
  {{- end }}
volumeMounts:
  - {name: sockets, mountPath: /run/nodelock}
  - {name: state, mountPath: /var/lib/nodelock}
  - {name: config, mountPath: /etc/nodelock}
  - {name: chart, mountPath: /etc/nodelock-chart}
{{- end -}}

{{- define "nodelock.confined" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end -}}

apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: nodelock, app.kubernetes.io/instance: {{ .Release.Name }}}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: nodelock
        app.kubernetes.io/instance: {{ .Release.Name }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        kubectl.kubernetes.io/default-container: coordinator
        prometheus.io/scrape: "true"
        prometheus.io/port: {{ quote .Values.metrics.port }}
        # New settings restart the pods.
        nodelock/settings: {{ print (include "nodelock.config" .) (include "nodelock.variables" .) | sha256sum }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      hostPID: true
      hostNetwork: {{ .Values.hostNetwork }}
      dnsPolicy: {{ ternary "ClusterFirstWithHostNet" "ClusterFirst" .Values.hostNetwork }}
      # A node's row depends on the host name, which must not change with the pod.
      hostname: nodelock
      priorityClassName: {{ quote .Values.priorityClassName }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      initContainers:
        - name: agent
          restartPolicy: Always
          command: [nodelockd, --db, /var/lib/nodelock/locks.db, --socket-mode, "0666"]
          securityContext: {{- include "nodelock.confined" . | nindent 12 }}
          {{- include "nodelock.container" . | nindent 10 }}
        - name: fleet-agent
          restartPolicy: Always
          command: [nodelock-fleetd, --kubernetes, in-cluster, --node, $(NODE_NAME), --socket-mode, "0666"]
          securityContext: {{- include "nodelock.confined" . | nindent 12 }}
          {{- include "nodelock.container" . | nindent 10 }}
      containers:
        - name: coordinator
          command: [start-coordinator]
          envFrom: [{secretRef: {name: {{ .Release.Name }}}}]
          # Only this container enters the host, to reboot it.
          securityContext: {privileged: true}
          {{- include "nodelock.container" . | nindent 10 }}
            - {name: sentinel, mountPath: /sentinel, readOnly: true}
        - name: metrics
          command: [serve-metrics, {{ quote .Values.metrics.port }}]
          ports: [{name: metrics, containerPort: {{ .Values.metrics.port }}}]
          securityContext:
            runAsUser: 65534
            {{- include "nodelock.confined" . | nindent 12 }}
          {{- include "nodelock.container" . | nindent 10 }}
            - {name: sentinel, mountPath: /sentinel, readOnly: true}
      volumes:
        - {name: sockets, emptyDir: {}}
        - {name: config, emptyDir: {}}
        - {name: chart, configMap: {name: {{ .Release.Name }}}}
        - {name: state, hostPath: {path: {{ quote .Values.stateDir }}, type: DirectoryOrCreate}}
        - {name: sentinel, hostPath: {path: {{ dir .Values.configuration.rebootSentinel | quote }}, type: Directory}}
