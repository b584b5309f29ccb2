# nodelock-kubernetes(7) explains these values. An empty value, or 0, means that it is not set.
image:
  repository: nodelock
  tag: ""  # by default, the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

# These have the names and the meaning that they have in kured's chart. So have the flags in extraArgs,
# and the KURED_ variables in extraEnvVars.
configuration:
  period: ""
  rebootSentinel: ""  # by default, /run/reboot-required and new kernels
  rebootSentinelCommand: ""
  rebootMethod: ""
  rebootCommand: ""
  rebootSignal: ""
  rebootDelay: ""
  rebootDays: []
  startTime: ""
  endTime: ""
  timeZone: ""
  lockTtl: ""
  lockReleaseDelay: ""
  concurrency: ""
  drainDelay: ""
  drainGracePeriod: ""
  drainPodSelector: ""
  drainTimeout: ""  # by default, a drain is called off after 10 minutes, and tried again later
  skipWaitForDeleteTimeout: ""
  forceReboot: false  # reboot even if the drain is not through after the drainTimeout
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
  annotateNodes: false
  preRebootNodeLabels: []
  postRebootNodeLabels: []
  metricsPort: ""
extraArgs: {}
extraEnvVars: []

# What a node that does not come back does to the others: keep, halt or free.
onExpiry: keep
# The label whose value is a node's group. Without it, all nodes are in one group.
groupLabel: ""
# Further groups, as LABEL: LIMIT. For example: {topology.kubernetes.io/zone: 1}
limitLabels: {}
# The nodes with this label go before all others. Write KEY, or KEY=VALUE.
canaryLabel: ""
# Lets the drain delete pods that no controller would start again.
deleteBarePods: false
# Further keys of reboot.conf. A list repeats its key. For example: {soak: 10m}
settings: {}
# Scripts, which run in the pod. For example: {pre-reboot: {15-sync: "#!/bin/sh\non-host sync"}}
hooks: {}
# Scripts for 'nodelock-reboot request --action NAME', by their names.
actions: {}
stateDir: /var/lib/nodelock-kubernetes

service: {create: false, name: "", type: ClusterIP, port: 8080, annotations: {}}
# 'create' makes a ServiceMonitor. 'port' is the pod's.
metrics: {create: false, port: 8080, namespace: "", labels: {}, interval: 60s, scrapeTimeout: "",
          relabelings: [], metricRelabelings: []}
prometheusRule: {create: false, labels: {}}

# These go to the coordinator's container, which also runs the hooks.
resources: {}
containerSecurityContext: {privileged: true, readOnlyRootFilesystem: true}
volumeMounts: []
# These go to each of the two agents, and to the server of the metrics.
sidecarResources: {}
# These go to the server of the metrics.
livenessProbe: {}
readinessProbe: {}

nameOverride: ""
fullnameOverride: ""
rbac: {create: true}
serviceAccount: {create: true, name: "", annotations: {}}
commonLabels: {}
dsAnnotations: {}
podAnnotations: {}
podLabels: {}
podSecurityContext: {}
revisionHistoryLimit: 10
updateStrategy: RollingUpdate
maxUnavailable: 1
hostNetwork: false
priorityClassName: ""
nodeSelector: {kubernetes.io/os: linux}
tolerations: []  # by default, those for the control plane
affinity: {}
volumes: []
initContainers: []
