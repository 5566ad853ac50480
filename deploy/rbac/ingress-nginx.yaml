# What a worker needs for the ingressNginx router. Apply it in each namespace that has routes:
#   kubectl apply -n NAMESPACE -f ingress-nginx.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tidegate
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tidegate-ingress-nginx
rules:
  # Read your Ingress, and keep the canary beside it.
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [get, list, watch, create, patch, delete]
  # Read each version's selector, and give it to the stable Service.
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, patch]
  # See which pods are ready.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  # See a Deployment's minReadySeconds. Without this, ready pods count at once.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch]
  # See what else leads to a version's pods.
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
  name: tidegate-ingress-nginx
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: tidegate-ingress-nginx
subjects:
  - kind: ServiceAccount
    name: tidegate
