# The least that the kubectl hooks need. The coordinators use a token of this service account.
apiVersion: v1
kind: ServiceAccount
metadata: {name: nodelock, namespace: kube-system}
---
# For hosts outside a pod. Kubernetes fills in a token that does not expire.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: nodelock-token
  namespace: kube-system
  annotations: {kubernetes.io/service-account.name: nodelock}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: nodelock}
rules:
  # To cordon the node, and to see whether it is Ready.
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  # A drain leaves the pods of a DaemonSet alone.
  - {apiGroups: [apps], resources: [daemonsets], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: nodelock}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodelock}
subjects: [{kind: ServiceAccount, name: nodelock, namespace: kube-system}]
