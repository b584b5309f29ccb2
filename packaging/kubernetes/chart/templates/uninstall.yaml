apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "nodelock.name" . }}-uncordon
  namespace: {{ .Release.Namespace }}
  labels: {{ include "nodelock.labels" . }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: {{ include "nodelock.account" . }}
      hostNetwork: {{ .Values.hostNetwork }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      # It may run on a node that is cordoned, but not on one that is down.
      tolerations:
        - {key: node.kubernetes.io/unschedulable, operator: Exists}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists}
        {{- range .Values.tolerations }}
        {{- if .key }}
        - {{ toJson . }}
        {{- end }}
        {{- end }}
      containers:
        - name: uncordon
          command: [before-uninstall, {{ include "nodelock.name" . }}]
          envFrom: [{secretRef: {name: {{ include "nodelock.name" . }}-hooks}}]
          {{- include "nodelock.image" . | nindent 10 }}
          resources: {{ toJson .Values.resources }}
          securityContext: {runAsUser: 65534, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
