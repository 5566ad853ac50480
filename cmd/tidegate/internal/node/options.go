package node

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/queue"
	"github.com/tidegate/tidegate/state"
)

const (
	roleScheduler = "scheduler"
	roleWorker    = "worker"
	roleAPI       = "api"

	maxConcurrency = 1024
)

// Options are a process's flags.
type Options struct {
	// Throwaway embeds Redis too, and keeps nothing.
	Throwaway bool
	Redis     state.Config
	// With no URL in NATS, one is embedded in DataDir, and listens on NATSListen if that is set.
	NATS           queue.Config
	NATSReplicas   int
	NATSListen     string
	DataDir        string
	ConnectTimeout time.Duration

	Roles               []string
	Listen              string
	TLSCert, TLSKey     string
	Pool                string
	ChartDirs           []string
	OIDCFile            string
	NotifyFile          string
	Concurrency         int
	MaxRetries          int
	RetryBase, RetryCap time.Duration
	DriftInterval       time.Duration
}

// Defaults returns the options of a process that is given no flags.
func Defaults() Options {
	return Options{
		DataDir: "tidegate-data", ConnectTimeout: 5 * time.Second,
		Roles: []string{roleScheduler, roleWorker, roleAPI}, Listen: "127.0.0.1:7070", Pool: "default", Concurrency: 64,
		MaxRetries: 11, RetryBase: 250 * time.Millisecond, RetryCap: 30 * time.Second, DriftInterval: 30 * time.Second,
	}
}

func (o Options) has(role string) bool { return slices.Contains(o.Roles, role) }

func (o Options) check() error {
	for _, role := range o.Roles {
		if !Defaults().has(role) {
			return fmt.Errorf("--role %q is unknown: use scheduler, worker or api, separated by commas", role)
		}
	}
	switch {
	case len(o.Roles) == 0:
		return errors.New("--role is empty: use scheduler, worker or api, separated by commas")
	case o.Redis.URL == "" && !o.Throwaway:
		return errors.New("--redis is missing: give a URL such as redis://127.0.0.1:6379, or try `tidegate dev`, which needs none")
	case o.NATS.URL != "" && o.NATSListen != "":
		return errors.New("--nats-listen is for the embedded NATS: leave out either it or --nats")
	case o.NATS.URL == "" && o.NATSListen == "" && (!o.has(roleScheduler) || !o.has(roleWorker) || !o.has(roleAPI)):
		return errors.New("--nats is missing: a process with only some roles must share a NATS with the others")
	case o.NATS.URL == "" && (o.NATS.CredentialsFile != "" || o.NATS.TLS != nil || o.NATSReplicas > 1):
		return errors.New("--nats is missing: credentials, TLS and replicas do not apply to the embedded NATS")
	case o.NotifyFile != "" && !o.has(roleWorker):
		return errors.New("--notify is for workers, which send the notifications: add the worker role, or leave it out")
	case o.OIDCFile != "" && !o.has(roleAPI):
		return errors.New("--oidc is for the API, which people and jobs sign in to: add the api role, or leave it out")
	case !problem.IsLabel(o.Pool):
		return fmt.Errorf("--pool %q is not a name: use lower-case letters, digits and hyphens", o.Pool)
	case o.Concurrency < 1 || o.Concurrency > maxConcurrency:
		return fmt.Errorf("--concurrency must be from 1 to %d", maxConcurrency)
	case o.NATSReplicas < 0 || o.NATSReplicas > 5:
		return errors.New("--nats-replicas must be from 1 to 5, or 0 to follow the cluster")
	case o.MaxRetries < 0:
		return errors.New("--max-retries must be 0 or more")
	case min(o.RetryBase, o.RetryCap) < time.Millisecond || max(o.RetryBase, o.RetryCap) > 24*time.Hour:
		return errors.New("--retry-base and --retry-cap must be from 1ms to 24h")
	case o.DriftInterval < 100*time.Millisecond:
		return errors.New("--drift-interval must be 100ms or more")
	}
	return nil
}
