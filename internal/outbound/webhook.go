package outbound

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/rollout"
)

// Webhook calls a server that speaks one of Tidegate's JSON protocols. Its errors
// hold a *model.Fault, and no secret. It is safe for concurrent use.
type Webhook struct {
	peer     Peer
	http     *retryablehttp.Client
	base     url.URL
	settings rollout.Webhook
}

// Call is one request, which must be safe to repeat.
type Call struct {
	Method string
	// Path holds the segments that follow the webhook's URL, not yet escaped.
	Path  []string
	Query string
	// ETag is sent as If-None-Match.
	ETag string
	Body []byte
	// Headers are sent too, and may include Host.
	Headers map[string]string
	// Secrets are headers whose values no message may show.
	Secrets map[string]string
	// MaxMiB bounds the answer's body.
	MaxMiB int
}

// Webhook returns a client for a server. It makes no connection yet.
func (d Dialer) Webhook(settings rollout.Webhook, peer Peer) (*Webhook, error) {
	base, err := url.Parse(settings.URL)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, model.Faultf(model.Stop, peer.ReasonRefused, "the %s's url is not an http or https URL: correct the Location", peer.Name)
	}
	client, err := d.HTTP(HTTPOptions{TLS: settings.TLS})
	if err != nil {
		return nil, model.Faultf(model.Stop, peer.ReasonRefused, "the %s's %v: correct the Location", peer.Name, err)
	}
	return &Webhook{peer: peer, http: client, base: *base, settings: settings}, nil
}

// String names the server without its URL's path, query and user, which may be secret.
func (w *Webhook) String() string { return "the " + w.peer.Name + " at " + w.base.Host }

// Close drops idle connections. Calls in progress go on.
func (w *Webhook) Close() { w.http.HTTPClient.CloseIdleConnections() }

// Do makes a call. Any status is an answer.
func (w *Webhook) Do(ctx context.Context, call Call) (Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, w.peer.Timeout)
	defer cancel()
	token, err := Secret(w.settings.TokenEnv, w.settings.TokenFile)
	if err != nil {
		return Answer{}, model.Faultf(model.Retry, model.ReasonSecretUnreadable, "the token for %s: %v", w, err)
	}
	request, err := w.prepare(ctx, call, token)
	if err != nil {
		return Answer{}, err
	}
	response, err := w.http.Do(request)
	if err != nil {
		return Answer{}, w.unreachable(err)
	}
	defer response.Body.Close()

	a := Answer{
		Status: response.StatusCode, ETag: response.Header.Get("ETag"), Header: response.Header,
		from: w, call: call, token: token, authorization: request.Header.Get("Authorization"),
	}
	limit := call.MaxMiB << 20
	if a.body, err = io.ReadAll(io.LimitReader(response.Body, int64(limit)+1)); err != nil {
		return Answer{}, w.unreachable(err)
	}
	if len(a.body) > limit {
		return Answer{}, a.Unexpected(fmt.Sprintf("more than the limit of %d MiB", call.MaxMiB))
	}
	return a, nil
}

func (w *Webhook) prepare(ctx context.Context, call Call, token string) (*retryablehttp.Request, error) {
	segments := make([]string, len(call.Path))
	for i, segment := range call.Path {
		if segment == "" || problem.HasDotSegment(segment) {
			return nil, model.Faultf(model.Stop, w.peer.ReasonRefused, "%q cannot be a name in a URL: choose another", segment)
		}
		segments[i] = url.PathEscape(segment)
	}
	target := w.base.JoinPath(segments...)
	target.RawQuery = strings.Trim(target.RawQuery+"&"+call.Query, "&")
	request, err := retryablehttp.NewRequestWithContext(ctx, call.Method, target.String(), nil)
	// Even an empty body would have net/http start a goroutine, to see whether it is.
	if err == nil && call.Body != nil {
		err = request.SetBody(call.Body)
	}
	if err != nil {
		return nil, w.unreachable(err)
	}
	request.Header.Set("Accept", "application/json")
	// This empty key, which is not sent, lets net/http use a new connection
	// when the server has just closed an idle one.
	request.Header["Idempotency-Key"] = nil
	if call.Body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if call.ETag != "" {
		request.Header.Set("If-None-Match", call.ETag)
	}
	for name, value := range call.Headers {
		request.Header.Set(name, value)
	}
	for name, value := range call.Secrets {
		request.Header.Set(name, value)
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	} else if user := w.base.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	return request, nil
}

func (w *Webhook) unreachable(err error) error {
	if quotingURL, ok := errors.AsType[*url.Error](err); ok {
		err = quotingURL.Err
	}
	return w.peer.Unreachable(w.String(), err)
}

// secrets adds those of the URL to those of a request.
func (w *Webhook) secrets(secrets ...string) []string {
	password, _ := w.base.User.Password()
	secrets = append(secrets, w.base.RawQuery, password, w.base.User.Username())
	for _, values := range w.base.Query() {
		secrets = append(secrets, values...)
	}
	return secrets
}
