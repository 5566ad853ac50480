package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

// Version is that of the NATS server in use, or "" while there is none.
func (b *Broker) Version() string { return b.conn.ConnectedServerVersion() }

// InspectStreams returns a finding for each of Tidegate's streams. It changes nothing.
func (b *Broker) InspectStreams(ctx context.Context) []rollout.Finding {
	ctx, cancel := context.WithTimeout(ctx, 2*callTimeout)
	defer cancel()
	var findings []rollout.Finding
	for _, wanted := range streams(b.wantedReplicas()) {
		f := rollout.Finding{Check: "stream", Subject: wanted.Name, Status: rollout.FindingBroken}
		stream, err := b.stream(ctx, wanted.Name)
		var info *jetstream.StreamInfo
		if err == nil && wanted.Name == streamEvents {
			info = stream.CachedInfo()
		} else if err == nil {
			info, err = stream.Info(ctx, jetstream.WithSubjectFilter(wanted.Subjects[0]))
		}
		if err != nil {
			f.Status, f.Message, f.Fix = judgeUnread(err, b.conn.ConnectedClusterName() != "")
		} else {
			f.Status, f.Message, f.Fix = judgeStream(wanted, info)
			account, _ := b.account(ctx, info.Config.Replicas) // If it cannot be read, no limit is known.
			if short := b.shortOfLanes(ctx, account, info); short != "" {
				f.Status, f.Message, f.Fix = rollout.FindingBroken, "A lane cannot start: "+short+".", "Raise max_consumers."
			} else if limit := account.Limits.MaxConsumers; f.Status == rollout.FindingOK && wanted.Name == streamEvents && limit > 0 && info.State.Consumers >= limit {
				f.Status, f.Message = rollout.FindingWarning, fmt.Sprintf("It has all the %d consumers that the account allows, so more readers of events have to wait.", limit)
				f.Fix = "Raise max_consumers."
			}
		}
		findings = append(findings, f)
	}
	return findings
}

// judgeUnread does not take silence for a fault of a single server. In a cluster it is also all that a stream without its nodes gives.
func judgeUnread(err error, clustered bool) (status rollout.FindingStatus, message, fix string) {
	const late, busy = "NATS did not answer in time.", "It may only be busy: run this again, and look at its load and its log."
	message = fmt.Sprintf("It cannot be read: %v.", err)
	switch silent := errors.Is(err, context.DeadlineExceeded); {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return rollout.FindingBroken, "It is missing.", "Start a scheduler, which makes it. If one runs, its log says why it cannot."
	case silent && !clustered:
		return rollout.FindingUnchecked, late, busy
	case silent:
		return rollout.FindingBroken, late, busy + " If this lasts, see whether any of its nodes are down."
	case errors.Is(err, nats.ErrPermissionViolation):
		return rollout.FindingBroken, message, "Let this NATS user publish to $JS.API.STREAM.>."
	case clustered:
		return rollout.FindingBroken, message, "Read NATS's log, and see that JetStream is on and that no node is down."
	}
	return rollout.FindingBroken, message, "Read NATS's log, and see that JetStream is on."
}

const startNodes = "Start the NATS nodes that are down, and stop no other until they have caught up."

func behind(peer *jetstream.PeerInfo) bool { return peer.Offline || !peer.Current }

// CopiesAway returns a finding for each node that has lost touch with the request stream. It makes one small call.
func (b *Broker) CopiesAway(ctx context.Context) (findings []rollout.Finding) {
	// A copy that is only a write behind is heard from far more often.
	const silence = 3 * time.Second
	stream, err := b.stream(ctx, streamRequests)
	if err != nil || stream.CachedInfo().Cluster == nil {
		return nil // Diagnose tells of a JetStream that does not answer.
	}
	for _, peer := range stream.CachedInfo().Cluster.Replicas {
		if peer.Offline || !peer.Current && (peer.Active == 0 || peer.Active > silence) {
			findings = append(findings, rollout.Finding{
				Check: "nats", Subject: peer.Name, Status: rollout.FindingWarning, Message: "This node is away. Rollouts go on with the others.", Fix: startNodes,
			})
		}
	}
	return findings
}

func judgeStream(wanted jetstream.StreamConfig, info *jetstream.StreamInfo) (status rollout.FindingStatus, message, fix string) {
	has, edit := info.Config, "Run `nats stream edit "+wanted.Name
	switch {
	case !slices.Contains(has.Subjects, wanted.Subjects[0]):
		return rollout.FindingBroken, "It does not take " + wanted.Subjects[0] + ".", edit + " --subjects '" + wanted.Subjects[0] + "'`."
	case isFull(info):
		return rollout.FindingBroken, "It is full, and refuses every app's requests.", "See that a scheduler of this release leads, or run `nats stream edit " + wanted.Name + "` with a higher --max-bytes."
	case has.Replicas < wanted.Replicas:
		return rollout.FindingWarning, fmt.Sprintf("It has %d of %d copies.", has.Replicas, wanted.Replicas), "Start more NATS nodes, or lower --nats-replicas."
	case info.Cluster != nil && slices.ContainsFunc(info.Cluster.Replicas, behind):
		return rollout.FindingWarning, "One of its copies is away or behind.", startNodes
	case wanted.Name == streamRequests && (has.MaxAge == 0 || has.MaxAge > wanted.MaxAge):
		return rollout.FindingWarning, "It keeps requests for longer than their ids are remembered.", edit + " --max-age 24h`."
	case wanted.Name == streamRequests:
		if message, fix := judgeRoom(info); message != "" {
			return rollout.FindingWarning, message, fix
		}
	}
	return rollout.FindingOK, fmt.Sprintf("Messages: %d, copies: %d.", info.State.Msgs, has.Replicas), ""
}

// judgeRoom says what is amiss with the room for requests, if anything.
func judgeRoom(info *jetstream.StreamInfo) (message, fix string) {
	const trimming = "See that a scheduler of this release runs, and that its NATS user may publish to $JS.API.STREAM.>."
	has := info.Config
	var full []string
	for subject, count := range info.State.Subjects {
		if has.MaxMsgsPerSubject > 0 && count >= uint64(has.MaxMsgsPerSubject) {
			full = append(full, subject)
		}
	}
	switch {
	case has.DenyPurge:
		return "It denies purges, so answered requests cannot make room for new ones.", "Delete it while no request waits. A scheduler makes it again."
	case has.Discard != jetstream.DiscardNew:
		return "When full it drops requests, read or not.", trimming
	case has.MaxBytes > 0 && info.State.Bytes > uint64(has.MaxBytes)/10*9:
		return "It is over 90% full, and when full refuses every app's requests.", trimming
	case !has.DiscardNewPerSubject:
		return "One app can fill it.", trimming + " NATS must be 2.9.1 or later."
	case len(full) > 0:
		return fmt.Sprintf("It refuses requests on %s, which holds its %d. Subjects that are full: %d.", slices.Min(full), has.MaxMsgsPerSubject, len(full)),
			"Slow down what publishes there. " + trimming
	}
	return "", ""
}

// shortOfLanes says why a pool lacks a lane, if that is for the account's limit. A pool shows by its other lanes, or by its jobs.
func (b *Broker) shortOfLanes(ctx context.Context, account account, jobs *jetstream.StreamInfo) string {
	limit := account.Limits.MaxConsumers
	if limit <= 0 || jobs.Config.Name != streamJobs {
		return ""
	}
	lanes, _ := b.lanesByPool(ctx) // Without them, there is taken to be one pool.
	for subject := range jobs.State.Subjects {
		pool, _, _ := strings.Cut(strings.TrimPrefix(subject, jobPrefix), ".")
		lanes[pool]++
	}
	if pools := max(len(lanes), 1); limit < pools*len(model.Lanes) {
		return account.lanesNeed(pools)
	}
	return ""
}
