{{- include "nodelock.check" . -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "nodelock.metadata" . | nindent 2 }}
data:
  reboot.conf: |
    {{- include "nodelock.config" . | nindent 4 }}
  {{- range $file, $text := include "nodelock.scripts" . | fromJson }}
  {{ quote $file }}: {{ toJson $text }}
  {{- end }}
---
# The URLs may be secret. An upgrade removes a key of `data`, but never one of `stringData`.
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "nodelock.name" . }}-hooks
  namespace: {{ .Release.Namespace }}
  labels: {{ include "nodelock.labels" . }}
data: {{ include "nodelock.variables" . }}
