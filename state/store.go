// Package state keeps Tidegate's truth in Redis. It is the only place that knows a key.
//
// It serves Tidegate's own roles. Other programs use package queue or the HTTP API.
package state

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

const (
	dialTimeout = time.Second
	callTimeout = 2 * time.Second
	// Workers call from many goroutines at once; the library's default follows the number of cores.
	poolSize = 64
	// With a later protocol, the library looks for pushed messages around every call. Tidegate asks for none.
	protocol = 2
)

// The library's log is global and unstructured, and each error in it also reaches a caller.
func init() { logging.Disable() }

// Config says how to reach Redis.
type Config struct {
	// URL is redis://[user:password@]host:port[/db], or rediss:// for TLS. It may name
	// any node of a cluster, and addr parameters more of them. With a
	// master_name parameter it names a Sentinel and its user; addr parameters name more
	// Sentinels, and the username and password parameters are for Redis itself.
	URL string
	// TLS, if set, replaces the default settings for TLS.
	TLS *tls.Config
	// Dial, if set, replaces the network.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Store is a connection to the Redis that holds Tidegate's state.
type Store struct {
	redis client
	// Claims of rollbacks are batched apart, so that they never wait for the batch of other jobs.
	batches, rollbacks batcher
	shared             sharedParts
	locations          *lru.Cache[string, rollout.Location]
}

// Open prepares a connection, which is made when it is first needed.
func Open(config Config) (*Store, error) {
	parsed, err := url.Parse(config.URL)
	// An @ after the host means that a special character has cut the password in two.
	if err != nil || strings.Contains(parsed.Opaque+parsed.Path+parsed.RawQuery+parsed.Fragment, "@") {
		// The parsers' own errors would repeat the password.
		return nil, errors.New("the Redis URL is malformed: write it as redis://[user:password@]host:port, with special characters percent-encoded")
	}
	open := openDirect
	if parsed.Query().Has("master_name") {
		open = openSentinel
	}
	shard, err := open(config, *parsed)
	if err != nil {
		return nil, fmt.Errorf("%w: write the URL as redis://[user:password@]host:port", err)
	}
	return &Store{redis: newClient(shard), shared: sharedParts{kept: newCache[*model.Shared](keptShared)}, locations: newCache[rollout.Location](keptLocations)}, nil
}

func newCache[T any](size int) *lru.Cache[string, T] {
	cache, _ := lru.New[string, T](size) // It fails only for a size of 0.
	return cache
}

// A repeated write could be applied twice, so the library's retries are off in both kinds of client.
// So is its greeting, which a narrow ACL would log as a refusal.

func openDirect(config Config, address url.URL) (*shard, error) {
	query := address.Query()
	others := query["addr"]
	for _, other := range others {
		if _, _, err := net.SplitHostPort(other); err != nil {
			return nil, errors.New("an addr parameter is not host:port")
		}
	}
	query.Del("addr")
	address.RawQuery = query.Encode()
	o, err := redis.ParseURL(address.String())
	if err != nil {
		return nil, err
	}
	o.MaxRetries, o.DialerRetries, o.ContextTimeoutEnabled, o.PoolSize = -1, 1, true, poolSize
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout = dialTimeout, callTimeout, callTimeout
	o.Dialer, o.DisableIdentity, o.Protocol = config.Dial, true, cmp.Or(o.Protocol, protocol)
	if config.TLS != nil {
		o.TLSConfig = config.TLS
	} else if o.TLSConfig != nil {
		o.TLSConfig.ServerName = ""
	}
	if len(others) > 0 {
		// Servers that are in no cluster would each hold a state of their own.
		o.OnConnect = func(ctx context.Context, conn *redis.Conn) error { return inCluster(ctx, conn.Process) }
	}
	open := func(node string) *redis.Client {
		own := *o
		own.Addr, own.MaintNotificationsConfig = node, noMaintenance()
		if own.TLSConfig = o.TLSConfig.Clone(); own.TLSConfig != nil && own.TLSConfig.ServerName == "" {
			own.TLSConfig.ServerName = certifiedName(address.Hostname(), node)
		}
		return redis.NewClient(&own)
	}
	return newShard(open(o.Addr), open, others...), nil
}

func noMaintenance() *maintnotifications.Config {
	return &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
}

// certifiedName is the name that a node's certificate must have. A cluster that is reached
// by a name often gives its nodes' IP addresses, which change and so are in no certificate.
func certifiedName(urlHost, node string) string {
	host, _, _ := net.SplitHostPort(node)
	if net.ParseIP(host) != nil && net.ParseIP(urlHost) == nil {
		return urlHost
	}
	return host
}

func openSentinel(config Config, _ url.URL) (*shard, error) {
	o, err := redis.ParseFailoverURL(config.URL)
	if err != nil {
		return nil, err
	}
	o.MaxRetries, o.DialerRetries, o.ContextTimeoutEnabled, o.PoolSize = -1, 1, true, poolSize
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout = dialTimeout, callTimeout, callTimeout
	o.Dialer, o.DisableIdentity, o.Protocol = config.Dial, true, cmp.Or(o.Protocol, protocol)
	if o.TLSConfig != nil {
		o.TLSConfig.ServerName = "" // Each server is checked against its own name, not the first Sentinel's.
	}
	if config.TLS != nil {
		o.TLSConfig = config.TLS
	}
	return newShard(redis.NewFailoverClient(o), nil), nil
}

// Close ends the connection.
func (s *Store) Close() error { return s.redis.Close() }
