{{/* One word of a shell's command line. */}}
{{- define "nodelock.word" -}}
'{{ toString . | replace "'" "'\\''" }}'
{{- end -}}

{{/* The lines of reboot.conf that are the same for every node. */}}
{{- define "nodelock.config" -}}
{{- $c := .Values.configuration -}}
fleet = true
state-dir = /var/lib/nodelock/reboot
on-expiry = {{ .Values.onExpiry }}
{{- if not (hasKey .Values.settings "accept-requests") }}
accept-requests = true
{{- end }}
{{- if not (hasKey .Values.settings "hook-timeout") }}
hook-timeout = 1h
{{- end }}
reboot-sentinel = /sentinel/{{ base $c.rebootSentinel }}
reboot-command = on-host {{ include "nodelock.word" $c.rebootCommand }}
{{- with $c.rebootSentinelCommand }}
reboot-sentinel-command = on-host {{ include "nodelock.word" . }}
{{- end }}
{{- $plain := dict "period" $c.period "reboot-delay" $c.rebootDelay "start-time" $c.startTime
      "end-time" $c.endTime "time-zone" $c.timeZone "lock-ttl" $c.lockTtl
      "lock-release-delay" $c.lockReleaseDelay "concurrency" $c.concurrency
      "reboot-days" (join "," $c.rebootDays) }}
{{- range $key, $value := $plain }}
{{- if $value }}
{{ $key }} = {{ $value }}
{{- end }}
{{- end }}
{{- range toStrings $c.blockingPodSelector }}
blocker = kubectl-no-pods {{ include "nodelock.word" . }}
{{- end }}
{{- with $c.prometheusUrl }}
blocker = prometheus-quiet {{ if $c.alertFilterMatchOnly }}--match-only {{ end }}
{{- if not $c.alertFiringOnly }}--pending {{ end -}}
-- {{ include "nodelock.word" . }} {{ include "nodelock.word" $c.alertFilterRegexp }}
{{- end }}
{{- range $key, $value := .Values.settings }}
{{- range toStrings $value }}
{{ $key }} = {{ . }}
{{- end }}
{{- end }}
{{- end -}}

{{/* The variables of the hooks. */}}
{{- define "nodelock.variables" -}}
{{- $c := .Values.configuration -}}
{{- $limits := list -}}
{{- range $label, $limit := .Values.limitLabels }}{{ $limits = append $limits (printf "%s=%v" $label $limit) }}{{ end -}}
{{- $all := dict "GROUP_LABEL" .Values.groupLabel "LIMIT_LABELS" (join " " $limits)
      "DRAIN_DELAY" (regexReplaceAll "([hms])" (toString $c.drainDelay) "${1} " | trim)
      "DRAIN_GRACE_PERIOD" $c.drainGracePeriod "DRAIN_POD_SELECTOR" $c.drainPodSelector
      "DRAIN_TIMEOUT" $c.drainTimeout "DRAIN_SKIP_WAIT_FOR_DELETE" $c.skipWaitForDeleteTimeout
      "DRAIN_MAY_FAIL" (ternary "true" "" (eq (toString $c.forceReboot) "true"))
      "WEBHOOK_URL" ($c.notifyUrl | default $c.slackHookUrl | trimPrefix "generic+")
      "WEBHOOK_TEXT_PRE_REBOOT" $c.messageTemplateDrain "WEBHOOK_TEXT_REBOOT" $c.messageTemplateReboot
      "WEBHOOK_TEXT_HEALTHY" $c.messageTemplateUncordon -}}
{{- range $name, $value := $all }}
{{- if and (not (kindIs "invalid" $value)) (ne (toString $value) "") }}
{{ $name }}: {{ toString $value | quote }}
{{- end }}
{{- end }}
{{- end -}}
