# What a worker needs for the service router. Apply it in each namespace that has routes:
#   kubectl apply -n NAMESPACE -f service.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tidegate
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tidegate-service
rules:
  # Set your Service's selector, and keep a scout beside it while it is split.
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, patch, delete]
  # Label the pods that make up a step.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, patch]
  # See which pods are ready, and that Kubernetes has acted on a change.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  # See a Deployment's minReadySeconds. Without this, ready pods count at once.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch]
  # See what else leads to a version's pods.
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [list]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes, grpcroutes]
    verbs: [list]
  - apiGroups: [networking.istio.io]
    resources: [virtualservices]
    verbs: [list]
  # Send HTTP checks to pods. A Location with direct: true does not need this.
  - apiGroups: [""]
    resources: [pods/proxy]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tidegate-service
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: tidegate-service
subjects:
  - kind: ServiceAccount
    name: tidegate
