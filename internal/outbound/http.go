package outbound

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/tidegate/tidegate/rollout"
)

// maxHeaderBytes is far more than proxies pass on. The default is 10 MiB for each connection.
const maxHeaderBytes = 256 << 10

// requestBuffer holds most checks' requests, and larger ones take more writes. The buffer for answers also bounds their trailers, so it stays as it is.
const requestBuffer = 1 << 10

// HTTPOptions shape an HTTP client.
type HTTPOptions struct {
	TLS *rollout.TLS
	// Fresh opens a connection for each request, as a new client of the server would.
	Fresh bool
}

// HTTP returns a client that never retries, follows no redirect and uses no proxy.
// A retry here would hide a sick version from its checks, and would multiply with
// the scheduler's own retries. Callers bound each request with its context.
func (d Dialer) HTTP(options HTTPOptions) (*retryablehttp.Client, error) {
	config, err := TLSConfig(options.TLS)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{
		DialContext:         d.DialContext,
		TLSClientConfig:     config,
		TLSHandshakeTimeout: time.Minute,
		DisableKeepAlives:   options.Fresh,
		MaxIdleConnsPerHost: 128,
		IdleConnTimeout:     time.Minute,

		MaxResponseHeaderBytes: maxHeaderBytes,
	}
	if options.Fresh {
		// Thousands of checks a second would otherwise spend much of their time on buffers and on TCP's keep-alives.
		transport.WriteBufferSize, transport.DialContext = requestBuffer, d.brief().DialContext
		return Over(transport), nil
	}
	return Over(keepAlive(transport)), nil
}

// Over is HTTP for a transport that connects through a Dialer by itself.
func Over(transport http.RoundTripper) *retryablehttp.Client {
	return &retryablehttp.Client{
		HTTPClient: &http.Client{
			Transport:     transport,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		CheckRetry:   func(context.Context, *http.Response, error) (bool, error) { return false, nil },
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}
}

// TLSConfig returns a client's configuration for a document's settings, which may be nil.
func TLSConfig(settings *rollout.TLS) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if settings == nil {
		return config, nil
	}
	config.ServerName, config.InsecureSkipVerify = settings.ServerName, settings.InsecureSkipVerify
	if settings.CA != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(settings.CA)) {
			return nil, errors.New("tls.ca holds no PEM certificate")
		}
	}
	return config, nil
}
