package api

import (
	"context"
	"net/http"
	"time"

	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/rollout"
)

// causeWait bounds what looking for a cause adds to an answer that is late already.
const causeWait = time.Second

// doctor answers 200 whatever it finds: a server that is down is a finding.
func (s *Server) doctor(w http.ResponseWriter, r *http.Request) {
	ctx, servers := r.Context(), status.Servers{NATSConnected: s.Broker.Connected()}
	if servers.NATSConnected {
		servers.NATSWarnings, servers.NATSVersion, servers.Streams = s.Broker.Warnings(), s.Broker.Version(), s.Broker.InspectStreams(ctx)
		servers.NATSErr = s.Broker.Diagnose(ctx, true)
	}
	installation, err := s.readInstallation(ctx)
	if servers.RedisErr = err; err == nil {
		servers.RedisWarnings = s.Store.Warnings(ctx)
	}
	reply(w, http.StatusOK, append(s.Gate.providers.Findings(), status.Doctor(servers, installation)...))
}

// whyQueued looks at what could keep a stored request from its answer.
func (s *Server) whyQueued(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, causeWait)
	defer cancel()
	in, err := s.readLeadership(ctx)
	return status.Queued(status.Servers{RedisErr: err, NATSConnected: s.Broker.Connected()}, in)
}

// readLeadership reads the part of an installation that requests depend on.
func (s *Server) readLeadership(ctx context.Context) (in status.Installation, err error) {
	if err = s.Store.Trouble(ctx); err != nil {
		return in, err
	}
	if in.Unconfirmed, err = s.Store.Unconfirmed(ctx); err != nil {
		return in, err
	}
	if in.Processes, err = s.Store.Processes(ctx); err != nil {
		return in, err
	}
	in.OwedEvents, in.OwedSince, err = s.Store.OwedSince(ctx)
	in.Facts.Now = time.Now()
	return in, err
}

func (s *Server) readInstallation(ctx context.Context) (in status.Installation, err error) {
	if in, err = s.readLeadership(ctx); err != nil {
		return in, err
	}
	if in.Locations, in.Facts, err = s.judgedLocations(ctx); err != nil {
		return in, err
	}
	phases, _, err := s.Store.Counts(ctx)
	if in.Blocked = phases[rollout.PhaseBlocked]; err != nil {
		return in, err
	}
	if in.Turns, err = s.Store.Turns(ctx); err != nil {
		return in, err
	}
	in.DeadJobs, err = s.deadJobs(ctx, nil)
	return in, err
}
