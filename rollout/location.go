package rollout

import "encoding/json"

// Location is a place that serves traffic through one router. Operators write it. It is stored and shown, so it names secrets
// and never holds them.
type Location struct {
	// Name is a label.
	Name string `json:"name"`
	// Region is a label for placements and freezes to select. It is also the value of `${region}`.
	Region string `json:"region,omitempty"`
	// Capabilities are what a placement may ask for. There may be 64, each of up to 63 letters, digits and `._/-`. Case matters.
	Capabilities []string `json:"capabilities,omitempty"`
	// Weight is how likely placement is to choose the location, relative to others. It is from 0 to 1,000,000, and at 0 the
	// location is chosen only when no other will do. The default is 100.
	Weight *int `json:"weight,omitempty"`
	// Identity lets a replacement take over another location's rank in placement. The default is the name.
	Identity string `json:"identity,omitempty"`
	// Schedulable lets placement choose the location. A rollout may always list it by name. The default is true.
	Schedulable *bool `json:"schedulable,omitempty"`
	// Pool names the workers that serve the location. They are those started with this `--pool`. The default is `default`.
	Pool   string `json:"pool,omitempty"`
	Router Router `json:"router"`
	// Kubernetes is the location's cluster, or `{}` for the worker's own. The routers and workloads that live in a cluster need
	// it.
	Kubernetes *Kubernetes `json:"kubernetes,omitempty"`
	// Prometheus is the metric source that checks ask by default. Its name is `prometheus`.
	Prometheus *Prometheus `json:"prometheus,omitempty"`
	// Metrics are further metric sources, each with one of `prometheus`, `datadog` and `http`. There may be 16.
	Metrics []MetricSource `json:"metrics,omitempty"`
	// Webhooks hold the tokens and TLS settings of webhook checks. Each of up to 64 is for the URLs at or under its own.
	Webhooks []Webhook `json:"webhooks,omitempty"`
	// Watch tests continuously that the router works.
	Watch     *Watch     `json:"watch,omitempty"`
	Workloads *Workloads `json:"workloads,omitempty"`
	Allow     *Allow     `json:"allow,omitempty"`
}

// Allow limits what rollouts may name in a location. It does not apply to what the Location itself names.
type Allow struct {
	// Namespaces are the only namespaces that rollouts may use. There may be 256, and `${app}` stands for the rollout's app. The
	// default is any.
	Namespaces []string `json:"namespaces,omitempty"`
	// Addresses are the only address ranges that rollouts may use. There may be 256, such as `10.0.0.0/16`, or single addresses. A
	// name that does not resolve gets no traffic, unless the router already sends it some. The default is any but link-local.
	Addresses []string `json:"addresses,omitempty"`
}

// Workloads holds a location's side of the workload drivers.
type Workloads struct {
	// Webhook is the server that runs or deploys versions here.
	Webhook *Webhook `json:"webhook,omitempty"`
	// Charts are the chart repositories that need credentials or TLS settings. There may be 64.
	Charts []ChartSource `json:"charts,omitempty"`
}

// Router says how a location's traffic is steered. Exactly one driver is set.
type Router struct {
	HAProxy *HAProxyRouter `json:"haproxy,omitempty"`
	// Webhook is a server that speaks the webhook router protocol.
	Webhook *Webhook `json:"webhook,omitempty"`
	// IngressNginx is `{}` to steer a canary Ingress.
	IngressNginx *IngressNginxRouter `json:"ingressNginx,omitempty"`
	// GatewayAPI is `{}` to steer an HTTPRoute or GRPCRoute.
	GatewayAPI *GatewayAPIRouter `json:"gatewayAPI,omitempty"`
	// Service is `{}` to steer a plain Service, by its ready pods. It takes no `watch`.
	Service *ServiceRouter `json:"service,omitempty"`
	// Istio is `{}` to steer a VirtualService. It takes no `watch`.
	Istio *IstioRouter `json:"istio,omitempty"`
	// Settle is how long a confirmed change takes to reach traffic. A step's hold starts after it. The default is 0s, or 5s in a
	// cluster.
	Settle *Duration `json:"settle,omitempty"`
}

// IstioRouter steers through the HTTP routes of a VirtualService.
type IstioRouter struct{}

// HAProxyRouter drives HAProxy through its runtime API.
type HAProxyRouter struct {
	// Addresses are HAProxy's admin sockets, each as `host:port` or a path. There is one for each of up to 64 instances. A path is
	// absolute, and has at most 107 characters.
	Addresses []string `json:"addresses"`
}

// Webhook is a server that speaks one of Tidegate's HTTP protocols.
type Webhook struct {
	// URL is the server's base URL, required unless `urls` is set. It is http or https, with no credentials, query or fragment.
	URL string `json:"url"`
	// URLs replaces `url` where a location has several routers. Each of up to 64 gets every route, and they share the token and
	// `tls`. Only a router has this field.
	URLs []string `json:"urls,omitempty"`
	// TokenEnv and TokenFile are the worker's variable or file that holds a bearer token. Set at most one. It is read for each
	// call.
	TokenEnv  string `json:"tokenEnv,omitempty"`
	TokenFile string `json:"tokenFile,omitempty"`
	// TLS says how the server's certificate is verified.
	TLS *TLS `json:"tls,omitempty"`
}

// MarshalJSON leaves out url where urls takes its place.
func (w Webhook) MarshalJSON() ([]byte, error) {
	type plain Webhook
	return json.Marshal(struct {
		URL string `json:"url,omitempty"`
		plain
	}{w.URL, plain(w)})
}

// Prometheus is a server that speaks Prometheus's query API.
type Prometheus struct {
	// URL is the server's address. It is http or https, with no credentials, query or fragment.
	URL string `json:"url"`
	// TokenEnv and TokenFile are the worker's variable or file that holds a bearer token. Set at most one.
	TokenEnv  string `json:"tokenEnv,omitempty"`
	TokenFile string `json:"tokenFile,omitempty"`
	// Username, PasswordEnv and PasswordFile are for basic authentication. Give the user, and the worker's variable or file that
	// holds the password.
	Username     string `json:"username,omitempty"`
	PasswordEnv  string `json:"passwordEnv,omitempty"`
	PasswordFile string `json:"passwordFile,omitempty"`
	// Headers are sent with each query. One example is `X-Scope-OrgID`. `Authorization` is refused.
	Headers map[string]string `json:"headers,omitempty"`
	// TLS says how the server's certificate is verified.
	TLS *TLS `json:"tls,omitempty"`
}

// TLS says how a server's certificate is verified.
type TLS struct {
	// CA is the PEM text of the certificates to trust. It is not a file's name, and may have 64 KiB. The default is the system's.
	CA string `json:"ca,omitempty"`
	// ServerName is the name to expect in the certificate. The default is the host.
	ServerName string `json:"serverName,omitempty"`
	// InsecureSkipVerify accepts any certificate.
	InsecureSkipVerify bool `json:"insecureSkipVerify,omitempty"`
}
