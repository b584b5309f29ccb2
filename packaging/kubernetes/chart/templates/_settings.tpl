{{/* One word of a shell's command line. */}}
{{- define "nodelock.word" -}}
'{{ toString . | trim | replace "'" "'\\''" }}'
{{- end -}}

{{/* The lines of reboot.conf that are the same for every node. check-node adds the groups and `after`. */}}
{{- define "nodelock.config" -}}
{{- $c := include "nodelock.kured" . | fromJson -}}
{{- $drain := add (include "nodelock.seconds" $c.drainTimeout) (include "nodelock.seconds" $c.drainDelay) -}}
{{- $keys := dict "fleet" "true" "state-dir" "/var/lib/nodelock/reboot" "accept-requests" "true"
      "on-expiry" .Values.onExpiry "hook-timeout" (printf "%ds" (add $drain 3600))
      "period" $c.period "reboot-delay" $c.rebootDelay "start-time" $c.startTime "end-time" $c.endTime
      "reboot-days" (join "," $c.rebootDays) "time-zone" $c.timeZone "lock-ttl" $c.lockTtl
      "lock-release-delay" $c.lockReleaseDelay "concurrency" $c.concurrency
      "reboot-command" (print "on-host " (include "nodelock.word" ($c.rebootCommand | default "systemctl reboot"))) -}}
{{- if eq ($c.rebootMethod | default "") "signal" -}}
  {{- $_ := set $keys "reboot-command" (printf "kill -%s 1" ($c.rebootSignal | default "39")) -}}
{{- end -}}
{{- if $c.rebootSentinelCommand -}}
  {{- $_ := set $keys "reboot-sentinel-command" (print "on-host " (include "nodelock.word" $c.rebootSentinelCommand)) -}}
{{- else if $c.rebootSentinel -}}
  {{- $_ := set $keys "reboot-sentinel" (print "/sentinel/" (base $c.rebootSentinel)) -}}
{{- end -}}
{{- range $key, $value := .Values.settings -}}
  {{- $_ := set $keys (replace "_" "-" $key) (kindIs "bool" $value | ternary (toString $value) $value) -}}
{{- end -}}
health-check = check-node
blocker = kubectl-drain --check
{{- range toStrings ($c.blockingPodSelector | default list) }}
blocker = kubectl-no-pods {{ include "nodelock.word" . }}
{{- end }}
{{- if or $c.prometheusUrl (contains "PROMETHEUS_URL" (include "nodelock.extraEnv" .)) }}
blocker = prometheus-quiet {{ if $c.alertFilterMatchOnly }}--match-only {{ end }}
{{- if not $c.alertFiringOnly }}--pending {{ end -}}
'' {{ include "nodelock.word" ($c.alertFilterRegexp | default "") }}
{{- end }}
{{- range $key, $value := omit $keys "after" }}
{{- range toStrings $value | compact }}
{{ $key }} = {{ trim . }}
{{- end }}
{{- end }}
{{- end -}}

{{/* The variables of the hooks, as JSON. Without a drainTimeout, kured's drain never gives up, and so
     forceReboot never takes effect. */}}
{{- define "nodelock.variables" -}}
{{- $c := include "nodelock.kured" . | fromJson -}}
{{- $limits := list -}}
{{- range $label, $limit := .Values.limitLabels }}{{ $limits = append $limits (printf "%s=%v" $label $limit) }}{{ end -}}
{{- $all := dict "GROUP_LABEL" .Values.groupLabel "LIMIT_LABELS" (join " " $limits)
      "CANARY_LABEL" .Values.canaryLabel
      "AFTER" (get (.Values.settings | default dict) "after" | join " " | replace "," " ")
      "DRAIN_DELAY" (and $c.drainDelay (include "nodelock.seconds" $c.drainDelay))
      "DRAIN_GRACE_PERIOD" $c.drainGracePeriod "DRAIN_POD_SELECTOR" $c.drainPodSelector
      "DRAIN_TIMEOUT" $c.drainTimeout "DRAIN_SKIP_WAIT_FOR_DELETE" $c.skipWaitForDeleteTimeout
      "DRAIN_MAY_FAIL" (and $c.drainTimeout $c.forceReboot)
      "DRAIN_BARE_PODS" (eq (toString .Values.deleteBarePods) "true")
      "ANNOTATE_NODES" $c.annotateNodes "PRE_REBOOT_LABELS" (join " " $c.preRebootNodeLabels)
      "POST_REBOOT_LABELS" (join " " $c.postRebootNodeLabels) "PROMETHEUS_URL" $c.prometheusUrl
      "WEBHOOK_URL" ($c.notifyUrl | default $c.slackHookUrl | default "" | trimPrefix "generic+")
      "WEBHOOK_TEXT_PRE_REBOOT" $c.messageTemplateDrain "WEBHOOK_TEXT_REBOOT" $c.messageTemplateReboot
      "WEBHOOK_TEXT_HEALTHY" $c.messageTemplateUncordon
      "CORDON_OWNER" (printf "%s/%s" .Release.Namespace .Release.Name) "KUBECONFIG" "/dev/null" -}}
{{- $encoded := dict -}}
{{- range $name, $value := $all -}}
  {{- if $value }}{{ $_ := set $encoded $name (toString $value | trim | b64enc) }}{{ end -}}
{{- end -}}
{{- toJson $encoded -}}
{{- end -}}

{{/* The hooks and the actions as JSON, by names like pre-reboot.d_10-sync and actions_upgrade. */}}
{{- define "nodelock.scripts" -}}
{{- $folders := dict "actions" .Values.actions -}}
{{- range $folder, $scripts := .Values.hooks -}}
  {{- $_ := set $folders (print (trimSuffix ".d" $folder) ".d") $scripts -}}
{{- end -}}
{{- $files := dict -}}
{{- range $folder, $scripts := $folders -}}
  {{- range $name, $text := $scripts -}}
    {{- $_ := set $files (print $folder "_" $name) (toString $text | trimPrefix "\ufeff" | replace "\r\n" "\n") -}}
  {{- end -}}
{{- end -}}
{{- toJson $files -}}
{{- end -}}
