package rollout

// Watch is a standing probe through a location's router, to an echo server behind it.
type Watch struct {
	// Route is the watch's own route. In a cluster, it also names the echo's objects. The default is `tidegate-watch`.
	Route string `json:"route,omitempty"`
	// URL is where workers reach that route.
	URL string `json:"url"`
	// TLS says how that URL's certificate is verified.
	TLS *TLS `json:"tls,omitempty"`
	// Endpoints are where `tidegate echo` listens, outside a cluster. Each of up to 16 has a port of its own.
	Endpoints []string `json:"endpoints,omitempty"`
	// Interval is the time between rounds. It is at least 10ms. The default is 1m.
	Interval *Duration `json:"interval,omitempty"`
	// Rotate moves the route between the echo's ports. That happens after five successes, and shows that the router takes changes.
	// It needs two endpoints or more. The default is true.
	Rotate *bool `json:"rotate,omitempty"`
	// Namespace and Image are the echo's namespace and Tidegate's image, required in a cluster.
	Namespace string `json:"namespace,omitempty"`
	Image     string `json:"image,omitempty"`
	// IngressClass is the class of the watch's Ingress, required on `ingressNginx`.
	IngressClass string `json:"ingressClass,omitempty"`
	// Gateway is the parent of the watch's HTTPRoute, required on `gatewayAPI`.
	Gateway *Gateway `json:"gateway,omitempty"`
}

// Gateway names a Gateway of the Gateway API.
type Gateway struct {
	// Name is the Gateway's name.
	Name string `json:"name"`
	// Namespace is the Gateway's namespace. The default is the watch's.
	Namespace string `json:"namespace,omitempty"`
	// SectionName picks one of its listeners. The default is all.
	SectionName string `json:"sectionName,omitempty"`
}
