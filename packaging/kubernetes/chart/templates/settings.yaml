{{- include "nodelock.check" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  reboot.conf: |
    {{- include "nodelock.config" . | nindent 4 }}
---
# The URL of a webhook is a secret.
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData:
  KUBECONFIG: /dev/null
  {{- include "nodelock.variables" . | indent 2 }}
