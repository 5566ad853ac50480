package rollout

import "encoding/json"

// Kubernetes gives workers access to a location's cluster.
type Kubernetes struct {
	// Kubeconfig is a kubeconfig file on the worker. Without it, the cluster is the one that the worker runs in.
	Kubeconfig string `json:"kubeconfig,omitempty"`
	// Context is one of that file's contexts. The default is its current one.
	Context string `json:"context,omitempty"`
	// Direct sends checks to the pods, not through the API server. Profiles go the same way. Without it, these are refused: `tcp`
	// and `grpc` checks, `..` in a path, `tls` without `insecureSkipVerify`, and the headers Host, Authorization, Connection,
	// Upgrade, Impersonate-* and X-Remote-*.
	Direct bool `json:"direct,omitempty"`
}

// IngressNginxRouter steers through a canary Ingress, as ingress-nginx and Traefik read it.
type IngressNginxRouter struct{}

// GatewayAPIRouter steers through the weights of an HTTPRoute.
type GatewayAPIRouter struct{}

// ServiceRouter steers a plain Service, by how many of each version's ready pods it selects.
type ServiceRouter struct{}

// ChartSource says how workers reach the charts under a URL.
type ChartSource struct {
	// URL is the beginning of the charts' URLs. It starts with `oci://`, `https://` or `http://`.
	URL string `json:"url"`
	// Username, PasswordEnv and PasswordFile are the credentials. Give the user, and the worker's variable or file that holds the
	// password.
	Username     string `json:"username,omitempty"`
	PasswordEnv  string `json:"passwordEnv,omitempty"`
	PasswordFile string `json:"passwordFile,omitempty"`
	// PlainHTTP reaches an OCI registry without TLS.
	PlainHTTP bool `json:"plainHTTP,omitempty"`
	// TLS says how the server's certificate is verified.
	TLS *TLS `json:"tls,omitempty"`
}

// HelmWorkload is a chart with exactly one Deployment. Its release is named `${app}-${slug}`, in at most 53 characters.
type HelmWorkload struct {
	// Chart is the chart's URL, or a path under a worker's `--chart-dir`. A URL is `oci://REGISTRY/NAME`, a repository's followed
	// by `/NAME`, or that of a .tgz file. A path is absolute.
	Chart string `json:"chart"`
	// Version is the chart's exact version. A repository or registry needs one.
	Version string `json:"version,omitempty"`
	// Values are the chart's values. They are stored and shown, so keep secrets out. A value without quotes has the type that Helm
	// gives it: `no` is false and `0644` is octal. In a field whose name ends in tag or version, a number that would change, such
	// as 1.10, must be quoted.
	Values Object `json:"values,omitempty"`
}

// Object is a JSON object of any shape: a chart's values, or a manifest.
type Object json.RawMessage

// MarshalJSON implements json.Marshaler.
func (o Object) MarshalJSON() ([]byte, error) { return json.RawMessage(o).MarshalJSON() }

// UnmarshalJSON implements json.Unmarshaler.
func (o *Object) UnmarshalJSON(data []byte) error { return (*json.RawMessage)(o).UnmarshalJSON(data) }
