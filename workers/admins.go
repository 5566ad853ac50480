package workers

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/allow"
	"github.com/tidegate/tidegate/internal/outbound"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/state"
)

// poolAdmins keeps the dialer's list of admin addresses as new as each job's claim.
type poolAdmins struct {
	outbound.Admins
	// life ends the lookups when the worker stops.
	life  context.Context
	store *state.Store
	pool  string

	mu sync.Mutex
	// mark is that of the claim for which the locations were last read.
	mark   string
	readAt time.Time
	// unresolved holds a channel for each name that was still being looked up for the first time.
	unresolved []<-chan struct{}
}

// catchUp reads the locations if their mark has changed. The first release's scheduler leaves no mark, so age counts too.
// Unless it is hasty, it also waits for new names to be looked up.
func (p *poolAdmins) catchUp(ctx context.Context, mark string, hasty bool) error {
	unresolved, err := p.read(ctx, mark)
	if hasty {
		return nil
	}
	for _, tried := range unresolved {
		<-tried // Lookups have a time limit.
	}
	return err
}

func (p *poolAdmins) read(ctx context.Context, mark string) ([]<-chan struct{}, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if mark == p.mark && time.Since(p.readAt) < outbound.AdminsTTL {
		return p.unresolved, nil
	}
	locations, err := p.store.BareLocations(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot read the pool's admin addresses from Redis: %w", err)
	}
	var addresses []string
	for _, at := range locations {
		if plan.Pool(at.Location) == p.pool {
			addresses = append(addresses, allow.Reach(at.Location).Admin...)
		}
	}
	p.Set(p.life, addresses)
	p.mark, p.readAt, p.unresolved = mark, time.Now(), p.Pending()
	return p.unresolved, nil
}
