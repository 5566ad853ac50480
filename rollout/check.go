package rollout

// Check is a measurement that the new version must keep passing. Exactly one kind is set.
type Check struct {
	// Name is a unique name. It has up to 63 characters. `reachable`, `traffic` and names that begin with `traffic:` are taken by
	// built-in checks.
	Name string `json:"name"`
	// HTTP sends a request to each endpoint. In a cluster, the endpoints are the ready pods of the version's Service, up to 256.
	HTTP *HTTPCheck `json:"http,omitempty"`
	// TCP connects to each endpoint.
	TCP *TCPCheck `json:"tcp,omitempty"`
	// GRPC asks each endpoint by the gRPC health protocol.
	GRPC *GRPCCheck `json:"grpc,omitempty"`
	// Prometheus requires a value from Prometheus to be within bounds. Like `metric`, `compare` and `webhook`, it judges a version
	// that is on its routes, so a rollout with no steps leaves it out.
	Prometheus *PrometheusCheck `json:"prometheus,omitempty"`
	// Metric requires a value from any metric source to be within bounds.
	Metric *MetricCheck `json:"metric,omitempty"`
	// Compare tests whether the new version has more bad requests than the old.
	Compare *CompareCheck `json:"compare,omitempty"`
	// Webhook asks a server of yours.
	Webhook *WebhookCheck `json:"webhook,omitempty"`
	// Advisory reports the verdicts, and never acts on them.
	Advisory bool `json:"advisory,omitempty"`
	// Route names the route to measure. The default is the first.
	Route string `json:"route,omitempty"`
	// Interval is the time between measurements. It runs from start to start, and less than 50ms counts as 50ms. The default is
	// 1s, 10s for `webhook`, or the metric source's.
	Interval *Duration `json:"interval,omitempty"`
	// Timeout bounds one measurement. It is at most 1m, of which connecting gets at most 2s. The default is 2s for endpoints, else
	// 10s.
	Timeout *Duration `json:"timeout,omitempty"`
	// Failures is how many bad measurements in a row fail the check. For `compare`, and a webhook with `once`, it is 1. The
	// default is 3.
	Failures *int `json:"failures,omitempty"`
	// Steps limits the check to some steps, by name or number. They count from 1. The default is all.
	Steps []string `json:"steps,omitempty"`
}

// HTTPCheck sends a request to each of the version's endpoints. Redirects are not followed.
type HTTPCheck struct {
	// Path is the path to request, with any query. Errors leave the query out. The default is `/`.
	Path string `json:"path,omitempty"`
	// Method is the request's method. It is GET, HEAD, POST, PUT, PATCH, DELETE or OPTIONS, and the request has no body. The
	// default is `GET`.
	Method string `json:"method,omitempty"`
	// Port replaces the endpoint's port.
	Port int `json:"port,omitempty"`
	// Headers are sent with the request. There may be 32, and they may include Host. They are stored and shown, so keep secrets
	// out.
	Headers map[string]string `json:"headers,omitempty"`
	// TLS turns on HTTPS, even as `{}`.
	TLS *TLS `json:"tls,omitempty"`
	// Status lists the codes that pass. There may be 100, from 200 to 599. The default is any 2xx.
	Status []int `json:"status,omitempty"`
	// Body is text that the response must contain. Only the first MiB is searched.
	Body string `json:"body,omitempty"`
	// Header holds the exact headers that the response must have. There may be 32.
	Header map[string]string `json:"header,omitempty"`
	// JSON holds values that the body must have, by path. A path is like `db.replicas.0.state`, and there may be 64.
	JSON map[string]string `json:"json,omitempty"`
	// MaxLatency is the longest that a response may take. It counts from connecting to the end of the body, and is at most
	// `timeout`.
	MaxLatency Duration `json:"maxLatency,omitempty"`
}

// TCPCheck opens a connection to each of the version's endpoints.
type TCPCheck struct {
	// Port replaces the endpoint's port.
	Port int `json:"port,omitempty"`
}

// GRPCCheck asks each of the version's endpoints by the gRPC health protocol.
type GRPCCheck struct {
	// Service is the service to ask about. The default is the whole server.
	Service string `json:"service,omitempty"`
	// Port replaces the endpoint's port.
	Port int `json:"port,omitempty"`
	// TLS turns on TLS, even as `{}`.
	TLS *TLS `json:"tls,omitempty"`
}

// PrometheusCheck holds one value from the location's Prometheus within bounds, of which at least one is set.
type PrometheusCheck struct {
	// Query is PromQL that gives one value.
	Query string `json:"query"`
	// Min and Max bound the values that pass. Set at least one.
	Min *float64 `json:"min,omitempty"`
	Max *float64 `json:"max,omitempty"`
}

// MetricCheck holds one value from one of the location's metric sources within bounds, of which at least one is set.
type MetricCheck struct {
	// Source names the location's metric source. The default is `prometheus`.
	Source string `json:"source,omitempty"`
	// Query is a query in the source's language that gives one value.
	Query string `json:"query"`
	// Min and Max bound the values that pass. Set at least one.
	Min *float64 `json:"min,omitempty"`
	Max *float64 `json:"max,omitempty"`
}

// CompareCheck tests whether the new version has more bad requests than the old one. The counts come from two
// queries of counters, asked once with each ${version}, or from the router, a histogram or a preset.
type CompareCheck struct {
	// Source names the location's metric source. The default is `prometheus`.
	Source string `json:"source,omitempty"`
	// Requests and Bad are queries that count a version's requests, and its bad ones. Each holds `${version}`, `${slug}` or
	// `${hash}`, and is asked for both versions. In Prometheus they are counters, with no `rate` or `increase`. Another source may
	// give counts in a span of time.
	Requests string `json:"requests,omitempty"`
	Bad      string `json:"bad,omitempty"`
	// Router is `{}` to take the counts from the router instead. HAProxy, nginx and webhook routers keep counts.
	Router *RouterCounters `json:"router,omitempty"`
	// Histogram takes the counts from a Prometheus histogram instead. Give a name and labels, as in
	// `http_seconds{version="${version}"}`. It needs `slowerThan` or `percentile`.
	Histogram string `json:"histogram,omitempty"`
	// Unit is the histogram's unit, `seconds` or `milliseconds`. The default is from its name.
	Unit string `json:"unit,omitempty"`
	// Preset uses ready-made queries instead: `openTelemetry`, `ingressNginx`, `istio`, `traefik` or `envoy`. By itself it
	// compares errors.
	Preset string `json:"preset,omitempty"`
	// Labels add to the preset's labels, or replace them. There may be 16. In a value, `*` stands for any text.
	Labels map[string]string `json:"labels,omitempty"`
	// RenameLabels gives your names for the preset's labels.
	RenameLabels map[string]string `json:"renameLabels,omitempty"`
	// SlowerThan is the histogram's bound over which a request is bad. It may also be a bound of the preset's, and is at most 1m.
	SlowerThan Duration `json:"slowerThan,omitempty"`
	// Percentile compares this percentile of latency. It is from 50 to 99.9, and `ratio` then applies to it. With no `histogram`
	// or `preset` it reads the router, and takes no `router`.
	Percentile float64 `json:"percentile,omitempty"`
	// IgnoreUnder is a difference in the percentile that is always allowed. The default is 5ms.
	IgnoreUnder *Duration `json:"ignoreUnder,omitempty"`
	// Ratio is how many times the old version's bad rate the new one may have. It is from 1 to 100. The default is 1.5, or 1.2 for
	// a percentile.
	Ratio *float64 `json:"ratio,omitempty"`
	// Margin is a percent of bad requests that is allowed on top of `ratio`. The default is 0.1%.
	Margin *Percent `json:"margin,omitempty"`
	// Alpha bounds the chance of failing a version within those limits. It is at most 0.5, and the rollout's comparisons share it.
	// The default is 0.05.
	Alpha *float64 `json:"alpha,omitempty"`
	// Dispersion is how many bad requests tend to come together. It is at least 1. The default is estimated.
	Dispersion *float64 `json:"dispersion,omitempty"`
	// Ceiling is a bad rate at which no step passes. That holds however the old version does. The default is 25%, or 100% for a
	// percentile.
	Ceiling *Percent `json:"ceiling,omitempty"`
	// MinRequests is how many requests a step needs to pass. The first pass waits for four times as many, or up to twelve if
	// errors come in bursts. The default is 100.
	MinRequests *int `json:"minRequests,omitempty"`
	// RequirePass also waits for proof that the version is within its limits. It needs a `margin` above 0.
	RequirePass bool `json:"requirePass,omitempty"`
}

// RouterCounters takes a comparison's counts from the router. A request is bad if it ends in a 5xx or no answer.
type RouterCounters struct {
	// SlowerThan counts slower requests as the bad ones, in place of errors. It is at most 1m, and not for HAProxy.
	SlowerThan Duration `json:"slowerThan,omitempty"`
}

// WebhookCheck asks another system, such as a test runner or a change gate.
type WebhookCheck struct {
	// URL is the server to ask. It is http or https, with no credentials, query, fragment, or `.` or `..` segment.
	URL string `json:"url"`
	// Once asks only until the step has a verdict. It begins when the step's traffic is in place.
	Once bool `json:"once,omitempty"`
	// Parameters are passed to the server. They are stored and shown, so keep secrets out.
	Parameters map[string]string `json:"parameters,omitempty"`
	// Flagger calls a server that was written for Flagger.
	Flagger *FlaggerWebhook `json:"flagger,omitempty"`
}

// FlaggerWebhook is the Canary that a server takes the call to be about. The parameters are its metadata, and 200 to 202 are good.
type FlaggerWebhook struct {
	// Name and Namespace name the Canary that the server takes the call to be about.
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	// Gate takes a refusal to mean "not yet". Any answer but 200 to 202 then holds the step, and none fails it.
	Gate bool `json:"gate,omitempty"`
}

// Verdict is what a check has concluded so far.
type Verdict string

// The verdicts. Only a pass ends a hold, and only a fail is held against the version.
const (
	VerdictPass   Verdict = "pass"
	VerdictFail   Verdict = "fail"
	VerdictNoData Verdict = "no-data"
	VerdictError  Verdict = "error"
	// VerdictUnknown is only in a status, for a check that should be running and that nothing is measuring.
	VerdictUnknown Verdict = "unknown"
)
