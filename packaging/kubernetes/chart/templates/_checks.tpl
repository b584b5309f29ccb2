{{/* Fails the install for every value that would otherwise be ignored, or change its meaning. */}}
{{- define "nodelock.check" -}}
{{- $lines := cat (include "nodelock.checkKured" .) (include "nodelock.checkValues" .)
      (include "nodelock.checkSettings" .) (include "nodelock.checkScripts" .) | splitList "\n" -}}
{{- $objections := list -}}
{{- range $lines }}{{ with trim . }}{{ $objections = append $objections . }}{{ end }}{{ end -}}
{{- with $objections }}{{ fail (printf "these values cannot be honoured:\n- %s" (join "\n- " .)) }}{{ end -}}
{{- end -}}

{{/* Each of the following prints one line for each objection. */}}

{{- define "nodelock.checkKured" -}}
{{- $c := include "nodelock.kured" . | fromJson -}}
{{- $known := splitList " " (cat
      "period rebootSentinel rebootSentinelCommand rebootMethod rebootCommand rebootSignal rebootDelay"
      "rebootDays startTime endTime timeZone lockTtl lockReleaseDelay concurrency drainDelay"
      "drainGracePeriod drainPodSelector drainTimeout skipWaitForDeleteTimeout forceReboot"
      "blockingPodSelector prometheusUrl alertFilterRegexp alertFilterMatchOnly alertFiringOnly notifyUrl"
      "slackHookUrl messageTemplateDrain messageTemplateReboot messageTemplateUncordon annotateNodes"
      "preRebootNodeLabels postRebootNodeLabels metricsPort useRebootSentinelHostPath") -}}
{{- $harmless := dict "logFormat" "text" "lockAnnotation" "weave.works/kured-node-lock" "dsName" "kured"
      "dsNamespace" .Release.Namespace "metricsHost" "0.0.0.0" -}}
{{- $slack := "set the channel and the name in Slack's webhook itself" -}}
{{- $lease := "the lock is a Lease in the release's namespace; name it with settings.lock" -}}
{{- $advice := dict "slackChannel" $slack "slackUsername" $slack "lockAnnotation" $lease "dsName" $lease
      "dsNamespace" $lease "nodeId" "each pod goes by the name of its Node"
      "preferNoScheduleTaint" "no node is tainted while it waits; leave this out"
      "logFormat" "the log is text; for JSON, use 'nodelock-reboot status --json' or the Node's Events"
      "metricsHost" "the metrics are served on all addresses of the pod" -}}
{{- range $key, $value := $c }}
  {{- $text := toString $value }}
  {{- if eq $text (get $harmless $key) }}
  {{- else if not (has $key $known) }}
    {{ $key }}: {{ get $advice $key | default "kured has no such setting; see values.yaml" }}
  {{- else if regexMatch "[\n\r]" (trim $text) }}
    {{ $key }}: the value must have one line
  {{- else if has $key (list "period" "rebootDelay" "lockTtl" "lockReleaseDelay" "drainDelay" "drainTimeout") }}
    {{- if not (regexMatch "^([0-9]+(\\.[0-9]+)?(h|m|s|ms))+$" $text) }}
    {{ $key }}: {{ quote $text }} is not a duration such as 90s or 1h30m
    {{- end }}
  {{- else if has $key (list "forceReboot" "alertFilterMatchOnly" "alertFiringOnly" "annotateNodes") }}
    {{- if not (has (lower $text) (list "true" "t" "1")) }}
    {{ $key }}: {{ quote $text }} is neither true nor false
    {{- end }}
  {{- else if has $key (list "drainGracePeriod" "skipWaitForDeleteTimeout" "rebootSignal" "metricsPort") }}
    {{- if not (regexMatch "^-?[0-9]+$" $text) }}
    {{ $key }}: {{ quote $text }} is not a whole number
    {{- end }}
  {{- end }}
{{- end }}
{{- if and $c.notifyUrl (not (regexMatch "^(generic\\+)?https?://" $c.notifyUrl)) }}
  notifyUrl: give the https URL of a webhook that takes {"text": ...}, or send the notice from hooks
{{- end }}
{{- if not (has ($c.rebootMethod | default "command") (list "command" "signal")) }}
  rebootMethod: give command or signal
{{- end }}
{{- if and (not .Values.containerSecurityContext.privileged)
      (or $c.rebootSentinelCommand (ne ($c.rebootMethod | default "") "signal")) }}
  containerSecurityContext: a command on the host needs privileged; use rebootMethod signal and a file as the sentinel
{{- end }}
{{- $secretNames := include "nodelock.secretNames" . | fromYaml }}
{{- range .Values.extraEnvVars }}
  {{- if and (hasPrefix "KURED_" .name) .valueFrom (ne .name "KURED_NODE_ID") (not (hasKey $secretNames .name)) }}
    {{ .name }}: only the URLs can come from valueFrom; set configuration.{{ include "nodelock.keyOf" .name }}
  {{- end }}
{{- end }}
{{ end -}}

{{- define "nodelock.checkValues" -}}
{{- $known := splitList " " (cat
      "global image configuration extraArgs extraEnvVars onExpiry groupLabel limitLabels canaryLabel"
      "deleteBarePods settings hooks actions stateDir service metrics prometheusRule resources"
      "containerSecurityContext volumeMounts sidecarResources livenessProbe readinessProbe nameOverride"
      "fullnameOverride rbac serviceAccount commonLabels dsAnnotations podAnnotations podLabels"
      "podSecurityContext revisionHistoryLimit updateStrategy maxUnavailable hostNetwork priorityClassName"
      "nodeSelector tolerations affinity volumes initContainers podSecurityPolicy enabled") -}}
{{- range $key, $value := .Values }}
  {{- if and $value (not (has $key $known)) }}
    {{ $key }}: this chart has no such value; see values.yaml
  {{- end }}
{{- end }}
{{- $members := dict "image" "repository tag pullPolicy pullSecrets" "rbac" "create" "podSecurityPolicy" ""
      "service" "create name type port annotations" "serviceAccount" "create name annotations"
      "metrics" "create port namespace labels interval scrapeTimeout relabelings metricRelabelings"
      "prometheusRule" "create labels" }}
{{- range $parent, $keys := $members }}
  {{- range $key, $value := get $.Values $parent | default dict }}
    {{- if and $value (not (has $key (splitList " " $keys))) }}
    {{ $parent }}.{{ $key }}: this chart has no such value; leave it out, or see values.yaml
    {{- end }}
  {{- end }}
{{- end }}
{{- if eq (base .Values.image.repository) "kured" }}
  image.repository: this is kured's image; give nodelock's, and leave out kured's tag
{{- end }}
{{- if not (has .Values.onExpiry (list "keep" "halt" "free")) }}
  onExpiry: give keep, halt or free
{{- end }}
{{- range $label, $limit := .Values.limitLabels }}
  {{- if not (regexMatch "^[1-9][0-9]*%?$" (toString $limit)) }}
    limitLabels: the limit of {{ $label }} must be a number, or a share such as 25%
  {{- end }}
{{- end }}
{{ end -}}

{{- define "nodelock.checkSettings" -}}
{{- $known := splitList " " (cat
      "period reboot-sentinel reboot-sentinel-command max-uptime max-repeats window time-zone freeze"
      "reboot-days start-time end-time jitter min-interval blocker agent-timeout lock lock-ttl"
      "lock-release-delay on-expiry lock-wait group concurrency limit after last-if accept-requests"
      "slot-release-delay hook-timeout command-timeout reboot-delay reboot-command health-check health-wait"
      "soak") -}}
{{- range $key, $value := .Values.settings }}
  {{- if has $key (list "fleet" "fleet-socket" "socket" "state-dir" "hooks-dir") }}
    settings.{{ $key }}: the chart sets this itself; see stateDir and hooks
  {{- else if not (has (replace "_" "-" $key) $known) }}
    settings.{{ $key }}: nodelock-reboot(8) has no such key
  {{- else if regexMatch "[\n\r]" (toString $value | trim) }}
    settings.{{ $key }}: the value must have one line
  {{- else if and (eq $key "group") $.Values.groupLabel }}
    settings.group: give this or groupLabel, and not both
  {{- end }}
{{- end }}
{{ end -}}

{{- define "nodelock.checkScripts" -}}
{{- range $folder, $_ := .Values.hooks }}
  {{- if not (has (trimSuffix ".d" $folder) (list "pre-reboot" "post-reboot" "healthy" "abort" "failed")) }}
    hooks.{{ $folder }}: the folders are pre-reboot, post-reboot, healthy, abort and failed
  {{- end }}
{{- end }}
{{- range $file, $text := include "nodelock.scripts" . | fromJson }}
  {{- if not (and (regexMatch "^[-._a-zA-Z0-9]+$" $file) (hasPrefix "#!" $text)) }}
    {{ regexReplaceAll "^([^_]*)_" $file "${1}/" }}: a script needs a plain name, and a first line such as #!/bin/sh
  {{- end }}
{{- end }}
{{ end -}}
