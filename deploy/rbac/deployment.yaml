# What a worker needs to follow Deployments in one namespace, beside its router's Role:
#   kubectl apply -n NAMESPACE -f deployment.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tidegate
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tidegate-deployment
rules:
  # Pause the Deployment, and say on it how it stands.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # Run a canary, and hand it to the Deployment.
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get, list, watch, create, patch, delete]
  # Keep templates for a rollback.
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [list, watch, create, delete]
  # Narrow the team's Services, and make the canary's.
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, patch, delete]
  # Say why a pod is not ready, and see whether a Service has other workloads' pods.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tidegate-deployment
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: tidegate-deployment
subjects:
  - kind: ServiceAccount
    name: tidegate
