// Package state keeps Tidegate's truth in Redis. It is the only place that knows a key.
//
// It serves Tidegate's own roles. Other programs use package queue or the HTTP API.
package state

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/tidegate/tidegate/internal/model"
)

const (
	dialTimeout = time.Second
	callTimeout = 2 * time.Second
	// Workers call from many goroutines at once; the library's default follows the number of cores.
	poolSize = 64
)

// The library's log is global and unstructured, and each error in it also reaches a caller.
func init() { logging.Disable() }

// Config says how to reach Redis.
type Config struct {
	// URL is redis://[user:password@]host:port[/db], or rediss:// for TLS. With a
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
	redis *redis.Client
	// Claims of rollbacks are batched apart, so that they never wait for the batch of other jobs.
	batches, rollbacks batcher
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
	client, err := open(config)
	if err != nil {
		return nil, fmt.Errorf("%w: write the URL as redis://[user:password@]host:port", err)
	}
	return &Store{redis: client}, nil
}

// A repeated write could be applied twice, so the library's retries are off in both kinds of client.
// So is its greeting, which a narrow ACL would log as a refusal.

func openDirect(config Config) (*redis.Client, error) {
	o, err := redis.ParseURL(config.URL)
	if err != nil {
		return nil, err
	}
	o.MaxRetries, o.DialerRetries, o.ContextTimeoutEnabled, o.PoolSize = -1, 1, true, poolSize
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout = dialTimeout, callTimeout, callTimeout
	o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	o.Dialer, o.DisableIdentity = config.Dial, true
	if config.TLS != nil {
		o.TLSConfig = config.TLS
	}
	return redis.NewClient(o), nil
}

func openSentinel(config Config) (*redis.Client, error) {
	o, err := redis.ParseFailoverURL(config.URL)
	if err != nil {
		return nil, err
	}
	o.MaxRetries, o.DialerRetries, o.ContextTimeoutEnabled, o.PoolSize = -1, 1, true, poolSize
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout = dialTimeout, callTimeout, callTimeout
	o.Dialer, o.DisableIdentity = config.Dial, true
	if o.TLSConfig != nil {
		o.TLSConfig.ServerName = "" // Each server is checked against its own name, not the first Sentinel's.
	}
	if config.TLS != nil {
		o.TLSConfig = config.TLS
	}
	return redis.NewFailoverClient(o), nil
}

// Close ends the connection.
func (s *Store) Close() error { return s.redis.Close() }

// Check reports whether Redis answers, and holds nothing that this build cannot read.
func (s *Store) Check(ctx context.Context) error {
	format, err := s.redis.HGet(ctx, keyMeta, "format").Int()
	if err != nil && !errors.Is(err, redis.Nil) {
		return unusable(err)
	}
	return checkFormat(format)
}

// unusable explains the failure of a first call.
func unusable(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
		return fmt.Errorf("cannot use Redis, which hung up (%w): it may want TLS, with rediss://, or a client certificate", err)
	}
	return fmt.Errorf("cannot use Redis: %w", err)
}

func checkFormat(format int) error {
	if format > model.Format {
		return fmt.Errorf("the stored state has format %d, and this Tidegate reads up to %d: upgrade it", format, model.Format)
	}
	return nil
}

// Warnings names the settings under which Redis may lose state. It reads INFO,
// since managed services often refuse CONFIG.
func (s *Store) Warnings(ctx context.Context) []string {
	info, err := s.redis.Info(ctx).Result()
	if err != nil {
		return []string{fmt.Sprintf("Redis did not tell its settings (%v): make sure of `appendonly yes` and `maxmemory-policy noeviction`", err)}
	}
	var warnings []string
	if !strings.Contains(info, "aof_enabled:1") {
		warnings = append(warnings, "Redis has no append-only file, so a restart loses rollouts: set `appendonly yes`")
	}
	if !strings.Contains(info, "maxmemory_policy:noeviction") {
		warnings = append(warnings, "Redis may evict keys, which loses rollouts: set `maxmemory-policy noeviction`")
	}
	return warnings
}
