# nodelock-kubernetes(7) explains these values.
image:
  repository: nodelock
  tag: ""  # by default, the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

# These have the names and the meaning that they have in kured's chart.
configuration:
  period: ""
  rebootSentinel: /var/run/reboot-required
  rebootSentinelCommand: ""
  rebootCommand: systemctl reboot
  rebootDelay: ""
  rebootDays: []
  startTime: ""
  endTime: ""
  timeZone: ""
  lockTtl: ""
  lockReleaseDelay: ""
  concurrency: 1
  drainDelay: ""
  drainGracePeriod: ""
  drainPodSelector: ""
  drainTimeout: ""
  skipWaitForDeleteTimeout: ""
  forceReboot: false
  blockingPodSelector: []
  prometheusUrl: ""
  alertFilterRegexp: ""
  alertFilterMatchOnly: false
  alertFiringOnly: false
  notifyUrl: ""
  slackHookUrl: ""
  messageTemplateDrain: ""
  messageTemplateReboot: ""
  messageTemplateUncordon: ""

# What a node that does not come back does to the others: free, halt or keep. keep is recommended.
onExpiry: free
# The label whose value is a node's group. Without it, all nodes are in one group.
groupLabel: ""
# Further groups, as LABEL: LIMIT. For example: {topology.kubernetes.io/zone: 1}
limitLabels: {}
# Further keys of reboot.conf. A list repeats its key. For example: {soak: 10m}
settings: {}

stateDir: /var/lib/nodelock-kubernetes
metrics:
  port: 8080
hostNetwork: false
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists
affinity: {}
podAnnotations: {}
podLabels: {}
resources: {}
extraEnvVars: []
