package testenv

import (
	"io"
	"net/http"
)

// Watches stands between a client and a Kubernetes API server, and can hold back or cut what watches bring.
type Watches struct {
	Next http.RoundTripper
	// Pass is called with a watch's request before each piece of its answer is handed on. An error ends the watch.
	Pass func(*http.Request) error
}

// RoundTrip implements http.RoundTripper.
func (w Watches) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := w.Next.RoundTrip(r)
	if err == nil && r.URL.Query().Has("watch") {
		response.Body = watchBody{response.Body, func() error { return w.Pass(r) }}
	}
	return response, err
}

type watchBody struct {
	io.ReadCloser
	pass func() error
}

func (b watchBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	if cut := b.pass(); cut != nil {
		return 0, cut
	}
	return n, err
}
