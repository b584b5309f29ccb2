{{- define "nodelock.name" -}}
{{- $name := .Values.nameOverride | default .Release.Name -}}
{{- .Values.fullnameOverride
    | default (contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name))
    | trunc 53 | trimSuffix "-" -}}
{{- end -}}

{{- define "nodelock.account" -}}
{{- .Values.serviceAccount.name
    | default (.Values.serviceAccount.create | ternary (include "nodelock.name" .) "default") -}}
{{- end -}}

{{- define "nodelock.image" -}}
image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end -}}

{{- define "nodelock.selector" -}}
app.kubernetes.io/name: nodelock
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end -}}

{{- define "nodelock.labels" -}}
{{- $own := dict "app.kubernetes.io/version" .Chart.AppVersion "app.kubernetes.io/managed-by" .Release.Service
      "helm.sh/chart" (printf "%s-%s" .Chart.Name .Chart.Version) -}}
{{- merge (include "nodelock.selector" . | fromYaml) (.Values.commonLabels | default dict) $own | toJson -}}
{{- end -}}

{{- define "nodelock.metadata" -}}
name: {{ include "nodelock.name" . }}
namespace: {{ .Release.Namespace }}
labels: {{ include "nodelock.labels" . }}
{{- end -}}

{{/* The kinds of Prometheus' operator are left out on a cluster that does not know them. */}}
{{- define "nodelock.lacksOperator" -}}
{{- if and (not (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1"))
      (lookup "v1" "Namespace" "" "kube-system") }}true{{ end -}}
{{- end -}}
