package workers

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/state"
)

const renewInterval = model.ClaimTTL / 4

// claims are those that a worker's jobs hold. They are renewed together, since thousands of checks may be standing.
type claims struct {
	mu sync.Mutex
	// held is not by ticket, since a Redis that has gone back can give one out twice.
	held map[*claim]bool
}

type claim struct {
	ticket model.Ticket
	lose   context.CancelFunc
}

// hold has a claim renewed until it is released. The context that it returns ends if the claim is lost.
func (c *claims) hold(ctx context.Context, ticket model.Ticket) (claimed context.Context, release func()) {
	claimed, lose := context.WithCancel(ctx)
	held := &claim{ticket, lose}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held[held] = true
	return claimed, func() {
		lose()
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.held, held)
	}
}

// keep renews them until ctx ends. A call to Redis that hangs does not put off the next.
func (c *claims) keep(ctx context.Context, store *state.Store) {
	var renewals sync.WaitGroup
	defer renewals.Wait()
	for ticks := time.Tick(renewInterval); ; {
		select {
		case <-ticks:
			renewals.Go(func() { c.renew(ctx, store) })
		case <-ctx.Done():
			return
		}
	}
}

func (c *claims) renew(ctx context.Context, store *state.Store) {
	holders := map[model.Ticket][]*claim{}
	c.mu.Lock()
	for held := range c.held {
		holders[held.ticket] = append(holders[held.ticket], held)
	}
	c.mu.Unlock()
	lost, _ := store.ExtendAll(ctx, slices.Collect(maps.Keys(holders))) // After an error there is time for the next try.
	for _, ticket := range lost {
		for _, held := range holders[ticket] {
			held.lose()
		}
	}
}
