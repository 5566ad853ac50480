// Package queue carries Tidegate's messages over NATS JetStream. It is the only place that knows a subject.
//
// Other programs use a [Client] to publish requests and to follow events. [Broker] serves Tidegate's own roles.
package queue

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/model"
)

const (
	callTimeout = 2 * time.Second
	retryDelay  = 200 * time.Millisecond
)

// Config says how to reach NATS.
type Config struct {
	// URL is nats://[user:password@]host:port, or tls:// for TLS. Separate a cluster's servers with commas.
	URL string
	// CredentialsFile names a NATS credentials file, which holds a user's JWT and seed.
	CredentialsFile string
	// InboxPrefix starts the subjects that replies come on; the default is _INBOX. Give each NATS
	// user its own, since one that may subscribe to a shared prefix sees the others' replies.
	InboxPrefix string
	// TLS, if set, turns TLS on with these settings.
	TLS *tls.Config
	// Dial, if set, replaces the network.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Client publishes requests and reads events. It reconnects by itself, and is safe for concurrent use.
type Client struct {
	conn     *nats.Conn
	js       jetstream.JetStream
	refusals *refusals
	troubles *troubles
	// repair makes streams that are missing. Only Tidegate's own roles do that.
	repair func(context.Context)
	// sender, if set, adds the API's headers to a request's.
	sender *sender
}

// Connect opens a connection to NATS.
func Connect(config Config) (*Client, error) {
	refusals := &refusals{inbox: cmp.Or(config.InboxPrefix, "_INBOX") + ".", calls: map[*pendingCall]bool{}}
	options := []nats.Option{
		nats.Name("tidegate"), nats.MaxReconnects(-1), nats.ReconnectWait(retryDelay), nats.ReconnectJitter(retryDelay, retryDelay),
		nats.PingInterval(2 * time.Second), nats.IgnoreAuthErrorAbort(),
		// A publish must fail while NATS is away, rather than be sent long after its caller gave up.
		nats.ReconnectBufSize(-1),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { refusals.note(err) }),
		nats.DisconnectErrHandler(func(*nats.Conn, error) { refusals.forget() }),
	}
	if config.InboxPrefix != "" {
		options = append(options, nats.CustomInboxPrefix(config.InboxPrefix))
	}
	if config.CredentialsFile != "" {
		options = append(options, nats.UserCredentials(config.CredentialsFile))
	}
	if config.TLS != nil {
		options = append(options, nats.Secure(config.TLS))
	}
	if config.Dial != nil {
		options = append(options, nats.SetCustomDialer(dialer(config.Dial)), nats.SkipHostLookup())
	}
	conn, err := nats.Connect(config.URL, options...)
	if err != nil {
		return nil, fmt.Errorf("cannot connect to NATS: %w", withoutURL(err))
	}
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(callTimeout), jetstream.WithPublishAsyncTimeout(callTimeout))
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &Client{conn: conn, js: js, refusals: refusals, troubles: &troubles{last: map[string]trouble{}}, repair: func(context.Context) {}}, nil
}

// Close ends the connection.
func (c *Client) Close() { c.conn.Close() }

type dialer func(ctx context.Context, network, address string) (net.Conn, error)

func (d dialer) Dial(network, address string) (net.Conn, error) {
	return d(context.Background(), network, address)
}

// withoutURL drops the text of a URL that did not parse, which may hold a password.
func withoutURL(err error) error {
	if _, ok := errors.AsType[*url.Error](err); ok {
		return errors.New("the URL is malformed: write it as nats://[user:password@]host:port, with special characters percent-encoded")
	}
	return err
}

// explain adds the likely cause to an error that NATS reports only as silence, or as a code.
func (c *Client) explain(err error) error {
	switch {
	case errors.Is(err, jetstream.ErrNoStreamResponse), errors.Is(err, jetstream.ErrStreamNotFound):
		return fmt.Errorf("%w: this NATS account has none of Tidegate's streams; `tidegate serve` makes them when it starts", err)
	case errors.Is(err, nats.ErrReconnectBufExceeded): // There is no such buffer, so this only means that NATS is away.
		return model.ErrNATSAway
	case !c.conn.IsConnected():
		return fmt.Errorf("NATS is not connected: %w", err)
	}
	return nameLimit(err)
}
