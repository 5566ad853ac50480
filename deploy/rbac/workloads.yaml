# What Tidegate needs to install, scale and remove a chart as `helm create` makes it.
# Apply it in each workload's namespace: kubectl apply -n NAMESPACE -f workloads.yaml
# For each other kind that a workload brings, add get, create, patch and delete.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tidegate
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tidegate-workloads
rules:
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, list, watch, create, patch, delete]
  # Each release's inventory is a ConfigMap.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [services, serviceaccounts]
    verbs: [get, create, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  # See what else leads to a version's pods, before they start.
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [list, watch]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes, grpcroutes]
    verbs: [list, watch]
  - apiGroups: [networking.istio.io]
    resources: [virtualservices]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tidegate-workloads
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: tidegate-workloads
subjects:
  - kind: ServiceAccount
    name: tidegate
