# What a worker needs to steer HTTPRoutes and GRPCRoutes in one namespace:
#   kubectl apply -n NAMESPACE -f gateway-api.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tidegate
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tidegate-gateway-api
rules:
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes, grpcroutes]
    verbs: [get, list, watch, patch]
  # Give a version's Service the policies that name the stable one. Of those after the first, only your controller's are needed.
  - apiGroups: [gateway.networking.k8s.io]
    resources: [backendtlspolicies]
    verbs: [list, create, update, delete]
  - apiGroups: [gateway.k8s.aws]
    resources: [targetgroupconfigurations]
    verbs: [list, create, update, delete]
  - apiGroups: [networking.gke.io]
    resources: [healthcheckpolicies, gcpbackendpolicies, gcpsessionaffinitypolicies, gcptrafficdistributionpolicies]
    verbs: [list, create, update, delete]
  - apiGroups: [gateway.nginx.org]
    resources: [upstreamsettingspolicies]
    verbs: [list, create, update, delete]
  - apiGroups: [gateway.kgateway.dev]
    resources: [backendconfigpolicies]
    verbs: [list, create, update, delete]
  - apiGroups: [networking.istio.io]
    resources: [destinationrules]
    verbs: [list, create, update, delete]
  - apiGroups: [security.istio.io]
    resources: [authorizationpolicies, requestauthentications]
    verbs: [list, create, update, delete]
  - apiGroups: [linkerd.io]
    resources: [serviceprofiles]
    verbs: [list]
  # Readiness: a version gets traffic only while its Service has ready pods.
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch]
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
  - apiGroups: [networking.istio.io]
    resources: [virtualservices]
    verbs: [list]
  # HTTP checks through the API server. Leave this out with direct: true, or with no such checks.
  - apiGroups: [""]
    resources: [pods/proxy]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tidegate-gateway-api
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: tidegate-gateway-api
subjects:
  - kind: ServiceAccount
    name: tidegate
