{{/* Fails the install for a value that would otherwise be ignored. */}}
{{- define "nodelock.check" -}}
{{- $known := list "period" "rebootSentinel" "rebootSentinelCommand" "rebootCommand" "rebootDelay"
      "rebootDays" "startTime" "endTime" "timeZone" "lockTtl" "lockReleaseDelay" "concurrency"
      "drainDelay" "drainGracePeriod" "drainPodSelector" "drainTimeout" "skipWaitForDeleteTimeout"
      "forceReboot" "blockingPodSelector" "prometheusUrl" "alertFilterRegexp" "alertFilterMatchOnly"
      "alertFiringOnly" "notifyUrl" "slackHookUrl" "messageTemplateDrain" "messageTemplateReboot"
      "messageTemplateUncordon" -}}
{{- $status := "see how the nodes stand with 'nodelock-reboot status --all'" -}}
{{- $slack := "set the channel and the name in Slack's webhook, and give it as slackHookUrl" -}}
{{- $advice := dict
      "annotateNodes" $status
      "preRebootNodeLabels" $status
      "postRebootNodeLabels" $status
      "preferNoScheduleTaint" "a node is cordoned only for its drain; to order the nodes, use settings.after"
      "lockAnnotation" "the lock is a Lease; name it with settings.lock"
      "dsName" "the lock is a Lease; name it with settings.lock"
      "dsNamespace" "the Leases are in the release's namespace"
      "rebootMethod" "use rebootCommand"
      "rebootSignal" "use rebootCommand"
      "slackChannel" $slack
      "slackUsername" $slack
      "logFormat" "use 'nodelock-reboot status --json', or the metrics"
      "metricsHost" "use metrics.port"
      "metricsPort" "use metrics.port"
      "useRebootSentinelHostPath" "the sentinel's folder is always mounted; leave this out"
      "extraArgs" "use settings, with the keys of nodelock-reboot(8)" -}}
{{- $c := .Values.configuration -}}
{{- range $key, $value := $c -}}
  {{- if hasKey $advice $key -}}
    {{- if $value -}}
      {{- fail (printf "configuration.%s has no meaning for nodelock: %s" $key (get $advice $key)) -}}
    {{- end -}}
  {{- else if not (has $key $known) -}}
    {{- fail (printf "configuration.%s is not a value of this chart; see its values.yaml" $key) -}}
  {{- end -}}
{{- end -}}
{{- $top := list "image" "configuration" "onExpiry" "groupLabel" "limitLabels" "settings" "stateDir"
      "metrics" "hostNetwork" "priorityClassName" "nodeSelector" "tolerations" "affinity"
      "podAnnotations" "podLabels" "resources" "extraEnvVars" "global" -}}
{{- range $key, $value := .Values -}}
  {{- if and $value (not (has $key $top)) -}}
    {{- fail (printf "%s is not a value of this chart: %s" $key (get $advice $key | default "see its values.yaml")) -}}
  {{- end -}}
{{- end -}}
{{- if get .Values.metrics "create" -}}
  {{- fail "metrics.create has no meaning for nodelock: let Prometheus scrape the pods' port 'metrics'" -}}
{{- end -}}
{{- if regexMatch "^(0+[hms]?)+$" (toString $c.lockTtl) -}}
  {{- fail "configuration.lockTtl cannot be 0, since every hold has a deadline: leave it out, and set onExpiry to keep" -}}
{{- end -}}
{{- if and $c.notifyUrl (not (regexMatch "^(generic\\+)?https?://" $c.notifyUrl)) -}}
  {{- fail "configuration.notifyUrl must be the http or https URL of a webhook, which gets {\"text\": ...}" -}}
{{- end -}}
{{- if not (has .Values.onExpiry (list "free" "halt" "keep")) -}}
  {{- fail "onExpiry must be free, halt or keep" -}}
{{- end -}}
{{- if regexMatch "[\n\r]" (print $c .Values.settings) -}}
  {{- fail "a value of configuration or settings has more than one line" -}}
{{- end -}}
{{- end -}}
