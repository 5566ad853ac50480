// Package client speaks to Tidegate's HTTP API, or in its place to NATS.
package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/tidegate/tidegate/rollout"
)

const (
	// requestTimeout is well above the time that the API waits for a scheduler's verdict.
	requestTimeout = 30 * time.Second
	maxResponse    = 256 << 20
	// pollRate bounds what one client asks of the API, however many rollouts it follows.
	pollRate = 50
)

// Options say which server to call, and as whom.
type Options struct {
	// Server is the API's URL. A bare host:port means http.
	Server string
	Token  string
	Actor  string
	// TLS, if set, replaces the default settings for TLS.
	TLS *tls.Config
	// Notify, if set, is told when the client starts to wait for a server that is down.
	Notify func(message string)
}

// Client is safe for concurrent use.
type Client struct {
	options Options
	base    *url.URL
	http    *http.Client
	bearer  bearer
	timing  timing
	polls   *rate.Limiter
	// connected tells a server that went away, which is waited for, from a wrong address, which is not.
	connected atomic.Bool
	// away is set during an outage, so that it is reported once and not by every rollout that is followed.
	away atomic.Bool
}

// New checks the options. It does not connect.
func New(options Options) (*Client, error) {
	server := strings.TrimSpace(options.Server)
	if !strings.Contains(server, "://") {
		server = "http://" + server
	}
	base, err := url.Parse(server)
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		return nil, errors.New("--server is not an HTTP address; write it like http://127.0.0.1:7070")
	}
	token, ok := cleanToken(options.Token)
	if !ok {
		return nil, errors.New("--token has a line break or control character in it; give the token alone")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = options.TLS
	return &Client{
		options: options,
		base:    base,
		bearer:  bearer{token: token},
		timing:  defaultTiming,
		polls:   rate.NewLimiter(pollRate, pollRate),
		http: &http.Client{
			Transport: transport,
			// Following a redirect would turn a POST into a GET.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

// Listing says which apps to list. Its zero value is all of them, in full.
type Listing struct {
	Environment string
	Brief       bool
	// After leaves out the names up to it, and Limit all but the first so many.
	After string
	Limit int
}

// Apps returns the status of some apps, by name.
func (c *Client) Apps(ctx context.Context, listing Listing) ([]rollout.AppStatus, error) {
	query := given(map[string]string{"environment": listing.Environment, "after": listing.After})
	if listing.Limit > 0 {
		query.Set("limit", strconv.Itoa(listing.Limit))
	}
	if listing.Brief {
		query.Set("brief", "true")
	}
	return list[rollout.AppStatus](ctx, c, query, "apps")
}

// App returns one app's status, narrowed to a version and an environment where those are not "".
func (c *Client) App(ctx context.Context, app, version, environment string) (rollout.AppStatus, error) {
	var status rollout.AppStatus
	err := c.get(ctx, &status, given(map[string]string{"version": version, "environment": environment}), "apps", url.PathEscape(app))
	return status, err
}

// AppIfAny returns an app's status, with no versions if there is no such app.
func (c *Client) AppIfAny(ctx context.Context, app string) (rollout.AppStatus, error) {
	status, err := c.App(ctx, app, "", "")
	if f, ok := errors.AsType[*failure](err); ok && f.status == http.StatusNotFound {
		return rollout.AppStatus{App: app}, nil
	}
	return status, err
}

// Freezes returns the freezes that have not ended.
func (c *Client) Freezes(ctx context.Context) ([]rollout.FreezeStatus, error) {
	return list[rollout.FreezeStatus](ctx, c, nil, "freezes")
}

// Locations returns every location.
func (c *Client) Locations(ctx context.Context) ([]rollout.LocationStatus, error) {
	return list[rollout.LocationStatus](ctx, c, nil, "locations")
}

// History returns an app's latest requests, oldest first.
func (c *Client) History(ctx context.Context, app, environment string) ([]rollout.HistoryEntry, error) {
	return list[rollout.HistoryEntry](ctx, c, given(map[string]string{"environment": environment}), "apps", url.PathEscape(app), "history")
}

// Processes returns the live schedulers and workers.
func (c *Client) Processes(ctx context.Context) ([]rollout.Process, error) {
	return list[rollout.Process](ctx, c, nil, "workers")
}

func (c *Client) url(query url.Values, path ...string) *url.URL {
	target := c.base.JoinPath("v1").JoinPath(path...)
	target.RawQuery = query.Encode()
	return target
}

func list[T any](ctx context.Context, c *Client, query url.Values, path ...string) ([]T, error) {
	items := []T{}
	err := c.get(ctx, &items, query, path...)
	return items, err
}

func (c *Client) get(ctx context.Context, into any, query url.Values, path ...string) error {
	reply, err := c.call(ctx, http.MethodGet, c.url(query, path...), http.Header{}, nil)
	if err != nil {
		return err
	}
	if reply.status != http.StatusOK || json.Unmarshal(reply.body, into) != nil {
		return c.refusal(reply)
	}
	return nil
}

type response struct {
	status     int
	body       []byte
	retryAfter time.Duration
}

func (c *Client) call(ctx context.Context, method string, target *url.URL, header http.Header, body []byte) (response, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reply, err := c.open(ctx, method, target, header, body)
	if err != nil {
		return response{}, err
	}
	defer reply.Body.Close()
	return c.read(reply)
}

// open makes a call, and again with a new token if it is refused: the API has then done nothing.
// It renews twice, since the first may only find what another command has left, which has expired too.
func (c *Client) open(ctx context.Context, method string, target *url.URL, header http.Header, body []byte) (*http.Response, error) {
	for refused, renewals := "", 0; ; renewals++ {
		token, err := c.bearer.other(ctx, refused)
		if err != nil {
			return nil, err
		}
		reply, err := c.send(ctx, token, method, target, header, body)
		if err != nil || reply.StatusCode != http.StatusUnauthorized || c.bearer.renew == nil || renewals == 2 {
			return reply, err
		}
		reply.Body.Close()
		refused = token
	}
}

func (c *Client) send(ctx context.Context, token, method string, target *url.URL, header http.Header, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header.Clone()
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	reply, err := c.http.Do(request)
	if !neverConnected(err) {
		c.connected.Store(true)
	}
	if err != nil {
		return nil, c.networkError(err)
	}
	return reply, nil
}

func (c *Client) read(reply *http.Response) (response, error) {
	content, err := io.ReadAll(io.LimitReader(reply.Body, maxResponse+1))
	if err != nil {
		return response{}, c.networkError(err)
	}
	if len(content) > maxResponse {
		return response{}, fmt.Errorf("the answer from %s is over %d MiB; ask for one app at a time", c.base.Redacted(), maxResponse>>20)
	}
	return response{reply.StatusCode, content, retryAfter(reply.Header)}, nil
}
