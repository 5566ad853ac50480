package rollout

// MetricSource is a store of metrics that checks can name. Exactly one kind is set.
type MetricSource struct {
	// Name is a label for checks to name.
	Name string `json:"name"`
	// Prometheus is a server with Prometheus's query API.
	Prometheus *Prometheus `json:"prometheus,omitempty"`
	Datadog    *Datadog    `json:"datadog,omitempty"`
	HTTP       *HTTPSource `json:"http,omitempty"`
}

// Datadog is an account's metrics API.
type Datadog struct {
	// URL is the API of the account's site. One example is `https://api.datadoghq.eu`.
	URL string `json:"url"`
	// APIKeyEnv, APIKeyFile, AppKeyEnv and AppKeyFile are the worker's variable or file that holds each key. Set one for each.
	APIKeyEnv  string `json:"apiKeyEnv,omitempty"`
	APIKeyFile string `json:"apiKeyFile,omitempty"`
	AppKeyEnv  string `json:"appKeyEnv,omitempty"`
	AppKeyFile string `json:"appKeyFile,omitempty"`
	// Delay is how long a point may take to appear. It is at most 30m. The default is 1m.
	Delay *Duration `json:"delay,omitempty"`
	// TLS says how the server's certificate is verified.
	TLS *TLS `json:"tls,omitempty"`
}

// HTTPSource is any store that answers a query with JSON.
type HTTPSource struct {
	// URL is the address of a store that answers with JSON. After its `?` it may hold `${query}` and the variables of time. A
	// parameter that is named like a secret is refused.
	URL string `json:"url"`
	// Body is JSON to send with POST. It may hold the same variables as the URL. If it is just `${query}`, each query is the whole
	// body.
	Body string `json:"body,omitempty"`
	// Value is the path to the number in an answer. It has names and list indexes, as in `results.0.value`.
	Value string `json:"value"`
	// TokenEnv, TokenFile, Username, PasswordEnv, PasswordFile, Headers and TLS are as for Prometheus.
	TokenEnv  string `json:"tokenEnv,omitempty"`
	TokenFile string `json:"tokenFile,omitempty"`
	// TokenHeader sends the token as it is, in this header.
	TokenHeader  string            `json:"tokenHeader,omitempty"`
	Username     string            `json:"username,omitempty"`
	PasswordEnv  string            `json:"passwordEnv,omitempty"`
	PasswordFile string            `json:"passwordFile,omitempty"`
	Headers      map[string]string `json:"headers,omitempty"`
	// Delay is how long a point may take to appear. It is at most 30m. The default is 15s.
	Delay *Duration `json:"delay,omitempty"`
	TLS   *TLS      `json:"tls,omitempty"`
}
