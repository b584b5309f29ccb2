apiVersion: v2
name: nodelock
description: Reboots the nodes that need it, a few at a time, under locks that have deadlines.
version: 0.4.0
appVersion: 0.4.0
# The agents are sidecars, so that they outlast the coordinator when its pod ends.
kubeVersion: ">=1.29.0-0"
