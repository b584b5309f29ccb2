{{- $m := .Values.metrics }}
{{- $service := .Values.service.name | default (include "nodelock.name" .) }}
{{- $monitors := or $m.create .Values.prometheusRule.create }}
{{- if or .Values.service.create $monitors }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $service }}
  namespace: {{ .Release.Namespace }}
  labels: {{ include "nodelock.labels" . }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  ports: [{name: metrics, port: {{ .Values.service.port }}, targetPort: metrics}]
  selector: {{- include "nodelock.selector" . | nindent 4 }}
{{- end }}
{{- if and $monitors (not (include "nodelock.lacksOperator" .)) }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "nodelock.name" . }}
  namespace: {{ $m.namespace | default .Release.Namespace }}
  labels: {{ merge (dict) ($m.labels | default dict) (include "nodelock.labels" . | fromJson) | toJson }}
spec:
  namespaceSelector: {matchNames: [{{ .Release.Namespace }}]}
  selector:
    matchLabels: {{- include "nodelock.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      path: /metrics
      interval: {{ $m.interval | default "60s" }}
      {{- with $m.scrapeTimeout }}
      scrapeTimeout: {{ . }}
      {{- end }}
      {{- $node := dict "sourceLabels" (list "__meta_kubernetes_pod_node_name") }}
      relabelings: {{ concat (list (merge (dict "targetLabel" "node") $node) (merge (dict "targetLabel" "instance") $node))
        ($m.relabelings | default list) | toJson }}
      metricRelabelings: {{ $m.metricRelabelings | default list | toJson }}
    # Every pod shows the whole fleet, so all of them are folded into one target.
    - port: metrics
      path: /fleet
      interval: {{ $m.interval | default "60s" }}
      relabelings:
        - {targetLabel: __address__, replacement: "{{ $service }}.{{ .Release.Namespace }}.svc:{{ .Values.service.port }}"}
        - {action: labeldrop, regex: pod}
{{- if .Values.prometheusRule.create }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "nodelock.name" . }}
  namespace: {{ $m.namespace | default .Release.Namespace }}
  labels: {{ merge (dict) (.Values.prometheusRule.labels | default $m.labels | default dict) (include "nodelock.labels" . | fromJson) | toJson }}
spec: {{ .Files.Get "alerts.yml" | fromYaml | toJson }}
{{- end }}
{{- end }}
