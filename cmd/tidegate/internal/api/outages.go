package api

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/rollout"
)

const (
	// outagesLast is how long one look at the servers answers all callers, so that any number of pages may poll.
	outagesLast = time.Second
	// natsPatience keeps a NATS that hangs from holding up the news of it.
	natsPatience = 2 * time.Second
)

type lastOutages struct {
	mu    sync.Mutex
	at    time.Time
	found []rollout.Finding
}

// outages answers 200 whatever it finds, as the doctor does.
func (s *Server) outages(w http.ResponseWriter, r *http.Request) {
	last := &s.lastOutages
	last.mu.Lock()
	if time.Since(last.at) > outagesLast {
		// A caller that hangs up must not look like an outage to the others.
		last.found = s.findOutages(context.WithoutCancel(r.Context()))
		last.at = time.Now()
	}
	found := last.found
	last.mu.Unlock()
	reply(w, http.StatusOK, found)
}

func (s *Server) findOutages(ctx context.Context) []rollout.Finding {
	servers := status.Servers{NATSConnected: s.Broker.Connected()}
	var nats sync.WaitGroup
	if servers.NATSConnected {
		nats.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, natsPatience)
			defer cancel()
			if servers.NATSErr = s.Broker.Diagnose(ctx, false); servers.NATSErr == nil {
				servers.Streams = s.Broker.CopiesAway(ctx)
			}
		})
	}
	in, err := s.readLeadership(ctx)
	if err == nil {
		in.Locations, err = s.Store.BareLocations(ctx)
	}
	nats.Wait()
	servers.RedisErr, in.Facts.Queue = err, servers.NATSConnected
	in.Facts.Count(in.Processes)
	return status.Outages(servers, in)
}
