package kube

import (
	"context"
	"time"
)

// servicesAtOnce is how many Services a worker makes or deletes at a time in one cluster. The API server gives out and takes back their
// addresses one by one, so more would only time out in its line, and hold up those behind them all the same.
const servicesAtOnce = 4

// awaitTurn comes before an object is made or deleted. It waits for Timeout at most, so that requests which hang keep no others out.
func (o Objects[T]) awaitTurn(ctx context.Context) (done func()) {
	if o.kind.Resource == Services.Resource {
		select {
		case o.cluster.turns <- struct{}{}:
			return func() { <-o.cluster.turns }
		case <-time.After(Timeout):
		case <-ctx.Done():
		}
	}
	return func() {}
}
