package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/model"
)

// The server's error codes that the library has no name for.
const (
	codeQuotaUsed       jetstream.ErrorCode = 10002
	codeNoPeers         jetstream.ErrorCode = 10005
	codeNoLeader        jetstream.ErrorCode = 10008
	codeNoResources     jetstream.ErrorCode = 10023
	codeTooManyStreams  jetstream.ErrorCode = 10027
	codeNoMemory        jetstream.ErrorCode = 10028
	codeNoStorage       jetstream.ErrorCode = 10047
	codeMessageTooLarge jetstream.ErrorCode = 10054
	codeNotClustered    jetstream.ErrorCode = 10074
	codeNotStored       jetstream.ErrorCode = 10077
	codeNoTier          jetstream.ErrorCode = 10120
	codeStreamTooLarge  jetstream.ErrorCode = 10122
)

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, refusal.ErrorCode)
}

// streams uses only what NATS 2.9 has, since older servers ignore newer settings without an error.
// Their sizes depend on the account.
func streams(replicas int) []jetstream.StreamConfig {
	return []jetstream.StreamConfig{
		{Name: streamRequests, Subjects: []string{requestPrefix + ">"}, Replicas: replicas, MaxAge: 24 * time.Hour},
		{Name: streamEvents, Subjects: []string{eventPrefix + ">"}, Replicas: replicas, MaxAge: 7 * 24 * time.Hour},
		{
			// Jobs can be rebuilt from Redis, so they need no disk.
			Name: streamJobs, Subjects: []string{jobPrefix + ">"}, Replicas: replicas, MaxAge: model.JobTTL,
			Retention: jetstream.WorkQueuePolicy, Storage: jetstream.MemoryStorage,
		},
	}
}

// wantedReplicas does not count the servers: those that a client knows of may be only the ones that are up.
func (b *Broker) wantedReplicas() int {
	switch {
	case b.replicas != 0:
		return b.replicas
	case b.conn.ConnectedClusterName() != "":
		return 3
	}
	return 1
}

// standsAlone recognises a server that has a cluster's name but a JetStream of its own, as a leaf node does.
func (b *Broker) standsAlone(err error) bool {
	return b.replicas == 0 && hasCode(err, codeNotClustered)
}

func noJetStream(err error) bool {
	return errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount)
}

func (b *Broker) makeStreams(ctx context.Context) error {
	account, err := b.account(ctx, b.wantedReplicas())
	if errors.Is(err, context.DeadlineExceeded) {
		return b.unmade(streamRequests, err) // Sizes that are guessed now would stay.
	}
	for _, config := range streams(b.wantedReplicas()) {
		err := b.makeStream(ctx, account, config)
		if config.Replicas > 1 && (hasCode(err, codeNoPeers, codeNoResources, codeNoTier) || b.standsAlone(err)) {
			config.Replicas = 1 // One copy is better than no queue. Replicate adds the others.
			single := account
			if hasCode(err, codeNoTier) {
				single, _ = b.account(ctx, 1) // If it cannot be read, making the stream says why.
			}
			err = b.makeStream(ctx, single, config)
		}
		if err != nil && !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
			return b.unmade(config.Name, err)
		}
	}
	return nil
}

func (b *Broker) unmade(stream string, err error) error {
	switch {
	case noJetStream(err):
		return fmt.Errorf("NATS has no JetStream for this account (%w): start nats-server with -js, and enable it for the account", err)
	case b.conn.ConnectedClusterName() != "" && (hasCode(err, codeNoLeader) || errors.Is(err, context.DeadlineExceeded)):
		return fmt.Errorf("the NATS cluster does not answer (%w): it needs most of its nodes up, and all of them when it first starts", err)
	}
	return fmt.Errorf("making stream %s: %w", stream, b.explain(err))
}

// makeStream asks for less if the server has less than the account allows, or other streams have taken some.
func (b *Broker) makeStream(ctx context.Context, account account, config jetstream.StreamConfig) error {
	ctx, stop := b.refusals.cancelOnRefusal(ctx, "STREAM.CREATE."+config.Name)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, 2*callTimeout)
	defer cancel()
	for config = account.fit(config); ; {
		if config.DiscardNewPerSubject && !b.refusesPerSubject() {
			config.DiscardNewPerSubject, config.MaxMsgsPerSubject = false, 0
		}
		switch _, err := b.js.CreateStream(ctx, config); {
		case err == nil:
			return nil
		case hasCode(err, codeNoMemory) && config.Storage == jetstream.MemoryStorage:
			config.Storage = jetstream.FileStorage
			config = account.fit(config)
		case hasCode(err, codeNoStorage) && config.Name == streamJobs && config.MaxBytes > leastStorage/8:
			config.MaxBytes /= 2
		case hasCode(err, codeNoStorage) && config.MaxBytes > leastStreamBytes:
			config = sized(config, max(config.MaxBytes/2, leastStreamBytes))
		case hasCode(err, codeTooManyStreams, codeNoStorage, codeStreamTooLarge) && b.exists(ctx, config.Name):
			return nil // NATS looks at its limits first.
		default:
			return refusalOr(ctx, err)
		}
	}
}

func (b *Broker) exists(ctx context.Context, name string) bool {
	_, err := b.stream(ctx, name)
	return err == nil
}

// stream reads a stream's settings and totals.
func (b *Broker) stream(ctx context.Context, name string) (jetstream.Stream, error) {
	ctx, stop := b.refusals.cancelOnRefusal(ctx, "STREAM.INFO."+name)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	stream, err := b.js.Stream(ctx, name)
	if err != nil {
		return nil, refusalOr(ctx, err)
	}
	return stream, nil
}

// Replicate adds copies to the streams that have too few, as they do when they were made before
// the cluster had its nodes. It changes nothing else about them, and never takes a copy away.
// It returns nil only once the copies exist: NATS agrees to make them at once, and takes seconds to do so.
func (b *Broker) Replicate(ctx context.Context) error {
	var unfinished error
	for _, wanted := range streams(b.wantedReplicas()) {
		if wanted.Replicas == 1 {
			continue
		}
		stream, err := b.js.Stream(ctx, wanted.Name)
		if err != nil {
			return fmt.Errorf("reading stream %s: %w", wanted.Name, b.explain(err))
		}
		config := stream.CachedInfo().Config
		has, cluster := config.Replicas, stream.CachedInfo().Cluster
		copying := cluster != nil && cluster.Desired != nil
		if has < wanted.Replicas {
			config.Replicas = wanted.Replicas
			if _, err = b.js.UpdateStream(ctx, config); err != nil && !b.standsAlone(err) {
				return fmt.Errorf("stream %s has %d of %d copies (%w): start more NATS nodes, or lower --nats-replicas", wanted.Name, has, wanted.Replicas, err)
			}
			copying = err == nil
		}
		if copying {
			unfinished = fmt.Errorf("NATS is still copying stream %s", wanted.Name)
		}
	}
	return unfinished
}
