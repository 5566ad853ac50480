package kube

import (
	"context"
	"sync"
	"time"
)

const (
	// servicesAtOnce is how many Services a worker makes or deletes at a time in one cluster. The API server gives out and takes back their
	// addresses one by one, so more would only time out in its line, and hold up those behind them all the same.
	servicesAtOnce = 4
	// longestTurn keeps requests that hang from stopping the line.
	longestTurn = time.Second
)

type hurryKey struct{}

// Hurry returns a context whose requests wait for no turn. It is for taking traffic back.
func Hurry(ctx context.Context) context.Context { return context.WithValue(ctx, hurryKey{}, true) }

// awaitTurn comes before an object is made or deleted. If ctx ends first, so does that request.
func (o Objects[T]) awaitTurn(ctx context.Context) (done func()) {
	if o.kind.Resource == Services.Resource && ctx.Value(hurryKey{}) == nil {
		select {
		case o.cluster.turns <- struct{}{}:
			done = sync.OnceFunc(func() { <-o.cluster.turns })
			time.AfterFunc(longestTurn, done)
			return done
		case <-ctx.Done():
		}
	}
	return func() {}
}
