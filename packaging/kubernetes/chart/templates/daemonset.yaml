{{- define "nodelock.mounts" -}}
volumeMounts:
  - {name: nodelock-sockets, mountPath: /run/nodelock}
  - {name: nodelock-state, mountPath: /var/lib/nodelock}
  - {name: nodelock-config, mountPath: /etc/nodelock}
{{- end -}}

{{- define "nodelock.sidecar" -}}
{{ include "nodelock.image" . }}
resources: {{ toJson .Values.sidecarResources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}

{{- $c := include "nodelock.kured" . | fromJson -}}
{{- $port := $c.metricsPort | default .Values.metrics.port | int -}}
{{- $nodeName := dict "name" "NODE_NAME" "valueFrom" (dict "fieldRef" (dict "fieldPath" "spec.nodeName")) -}}
{{- $controlPlane := list (dict "key" "node-role.kubernetes.io/control-plane" "effect" "NoSchedule")
      (dict "key" "node-role.kubernetes.io/master" "effect" "NoSchedule") -}}
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "nodelock.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.dsAnnotations }}
spec:
  revisionHistoryLimit: {{ .Values.revisionHistoryLimit }}
  updateStrategy:
    type: {{ .Values.updateStrategy }}
    {{- if eq .Values.updateStrategy "RollingUpdate" }}
    rollingUpdate: {maxUnavailable: {{ .Values.maxUnavailable }}}
    {{- end }}
  selector:
    matchLabels: {{- include "nodelock.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "nodelock.labels" . | fromJson) (.Values.podLabels | default dict) | toJson }}
      {{- $settings := print (include "nodelock.config" .) (include "nodelock.variables" .) (include "nodelock.scripts" .) }}
      {{- $annotations := dict "kubectl.kubernetes.io/default-container" "coordinator"
            "prometheus.io/scrape" "true" "prometheus.io/port" (toString $port) }}
      # New settings restart the pods.
      annotations: {{ merge (dict "nodelock/settings" (sha256sum $settings)) (.Values.podAnnotations | default dict) $annotations | toJson }}
    spec:
      serviceAccountName: {{ include "nodelock.account" . }}
      hostPID: true
      hostNetwork: {{ .Values.hostNetwork }}
      dnsPolicy: {{ ternary "ClusterFirstWithHostNet" "ClusterFirst" .Values.hostNetwork }}
      # SELinux lets no other type write the agent's folder on the host.
      securityContext: {{ merge (dict) (.Values.podSecurityContext | default dict) (dict "seLinuxOptions" (dict "type" "spc_t")) | toJson }}
      terminationGracePeriodSeconds: 60
      priorityClassName: {{ .Values.priorityClassName | default "" | quote }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ .Values.tolerations | default $controlPlane | toJson }}
      affinity: {{ toJson .Values.affinity }}
      initContainers:
        {{- range .Values.initContainers }}
        - {{ toJson . }}
        {{- end }}
        - name: agent
          restartPolicy: Always
          command: [nodelockd, --db, /var/lib/nodelock/locks.db, --socket-mode, "0666"]
          startupProbe: {exec: {command: [nodelock, ping]}, periodSeconds: 2, timeoutSeconds: 10, failureThreshold: 60}
          {{- include "nodelock.sidecar" . | nindent 10 }}
          {{- include "nodelock.mounts" . | nindent 10 }}
        - name: fleet-agent
          restartPolicy: Always
          command: [nodelock-fleetd, --kubernetes, in-cluster, --node, $(NODE_NAME), --socket-mode, "0666"]
          env:
            - {{ toJson $nodeName }}
            {{- include "nodelock.extraEnv" . | indent 12 }}
          {{- include "nodelock.sidecar" . | nindent 10 }}
          {{- include "nodelock.mounts" . | nindent 10 }}
      containers:
        - name: coordinator
          command: [start-coordinator]
          {{- include "nodelock.image" . | nindent 10 }}
          resources: {{ toJson .Values.resources }}
          # Only this container sees the host, and enters it.
          securityContext: {{ toJson .Values.containerSecurityContext }}
          envFrom: [{secretRef: {name: {{ include "nodelock.name" . }}-hooks}}]
          env:
            - {{ toJson $nodeName }}
            - {name: HOME, value: /etc/nodelock/.home}
            - {name: NODELOCK_HOST_ROOT, value: /nodelock-host}
            - {name: DBUS_SYSTEM_BUS_ADDRESS, value: "unix:path=/nodelock-host/run/dbus/system_bus_socket"}
            {{- include "nodelock.extraEnv" . | indent 12 }}
          {{- include "nodelock.mounts" . | nindent 10 }}
            - {name: nodelock-chart, mountPath: /etc/nodelock-chart}
            - {name: nodelock-host, mountPath: /nodelock-host, readOnly: true, mountPropagation: HostToContainer}
            {{- if $c.rebootSentinel }}
            - {name: nodelock-sentinel, mountPath: /sentinel, readOnly: true}
            {{- end }}
            {{- range .Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
        - name: metrics
          command: [nc, -ll, -p, {{ quote $port }}, -e, serve-metrics]
          ports: [{name: metrics, containerPort: {{ $port }}}]
          {{- $runs := list "sh" "-c" "nodelock-reboot metrics | grep -q '^nodelock_reboot_coordinator_running 1'" }}
          readinessProbe: {{ omit (.Values.readinessProbe | default dict) "enabled"
            | default (dict "exec" (dict "command" $runs) "timeoutSeconds" 20) | toJson }}
          livenessProbe: {{ omit (.Values.livenessProbe | default dict) "enabled"
            | default (dict "tcpSocket" (dict "port" "metrics") "periodSeconds" 30) | toJson }}
          {{- include "nodelock.sidecar" . | nindent 10 }}
            runAsUser: 65534
          {{- include "nodelock.mounts" . | nindent 10 }}
            {{- if $c.rebootSentinel }}
            - {name: nodelock-sentinel, mountPath: /sentinel, readOnly: true}
            {{- end }}
      volumes:
        - {name: nodelock-sockets, emptyDir: {}}
        - {name: nodelock-config, emptyDir: {}}
        - {name: nodelock-chart, configMap: {name: {{ include "nodelock.name" . }}}}
        - {name: nodelock-state, hostPath: {path: {{ quote .Values.stateDir }}, type: DirectoryOrCreate}}
        - {name: nodelock-host, hostPath: {path: /, type: Directory}}
        {{- with $c.rebootSentinel }}
        - {name: nodelock-sentinel, hostPath: {path: {{ dir . | quote }}, type: DirectoryOrCreate}}
        {{- end }}
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}
