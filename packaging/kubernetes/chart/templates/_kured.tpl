{{/* kured's settings as JSON, by their names under `configuration`. Each is a text or a list, and what
     is not set is left out. As in kured, extraArgs beats configuration, which beats the variables. */}}
{{- define "nodelock.kured" -}}
{{- $given := dict -}}
{{- range .Values.extraEnvVars -}}
  {{- if and (hasPrefix "KURED_" .name) .value -}}
    {{- $_ := set $given (include "nodelock.keyOf" .name) (toString .value) -}}
  {{- end -}}
{{- end -}}
{{- range $key, $value := .Values.configuration -}}
  {{- if $value -}}
    {{- $_ := set $given $key (kindIs "slice" $value | ternary $value (toString $value)) -}}
  {{- end -}}
{{- end -}}
{{- range $flag, $value := .Values.extraArgs -}}
  {{- $isBare := or (kindIs "invalid" $value) (eq (toString $value) "") -}}
  {{- $_ := set $given (include "nodelock.keyOf" $flag) ($isBare | ternary "true" (toString $value)) -}}
{{- end -}}

{{- $result := dict -}}
{{- range $key, $value := $given -}}
  {{- $text := toString $value -}}
  {{- if has $key (list "forceReboot" "alertFilterMatchOnly" "alertFiringOnly" "annotateNodes") -}}
    {{- if not (has (lower $text) (list "false" "f" "0")) }}{{ $_ := set $result $key $text }}{{ end -}}
  {{- else if has $key (list "rebootDays" "preRebootNodeLabels" "postRebootNodeLabels") -}}
    {{- $_ := set $result $key (regexSplit "[, ]+" (join "," $value) -1 | compact) -}}
  {{- else if not (and (regexMatch "(Ttl|Delay|Timeout)$" $key) (regexMatch "^(0+[hms]?)+$" $text)) -}}
    {{- $_ := set $result $key $value -}}
  {{- end -}}
{{- end -}}
{{- toJson $result -}}
{{- end -}}

{{/* Both KURED_LOCK_TTL and lock-ttl become lockTtl. */}}
{{- define "nodelock.keyOf" -}}
{{- trimPrefix "KURED_" . | trimAll "-" | lower | replace "-" "_" | camelcase | untitle -}}
{{- end -}}

{{/* The hooks' names for those of kured's variables that may come from a Secret. */}}
{{- define "nodelock.secretNames" -}}
KURED_NOTIFY_URL: WEBHOOK_URL
KURED_SLACK_HOOK_URL: WEBHOOK_URL
KURED_PROMETHEUS_URL: PROMETHEUS_URL
{{- end -}}

{{/* extraEnvVars, for the coordinator. */}}
{{- define "nodelock.extraEnv" -}}
{{- $names := include "nodelock.secretNames" . | fromYaml -}}
{{- range .Values.extraEnvVars -}}
  {{- if not (hasPrefix "KURED_" .name) }}
- {{ toJson . }}
  {{- else if and .valueFrom (hasKey $names .name) }}
- {{ dict "name" (get $names .name) "valueFrom" .valueFrom | toJson }}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* The seconds of a duration such as 1h30m. */}}
{{- define "nodelock.seconds" -}}
{{- toDate "2006-01-02Z07" "1970-01-01Z" | dateModify (. | default "0s") | unixEpoch -}}
{{- end -}}
