package kube

import (
	"context"
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/model"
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

// ErrNoTurn means that a request was not sent, since too many Services are being made or deleted.
var ErrNoTurn = model.Faultf(model.Wait, model.ReasonRouterBusy, "the cluster is still making or deleting other Services")

// awaitTurn comes before an object is made or deleted. It gives up in time, since the app's next job waits for this one.
func (o Objects[T]) awaitTurn(ctx context.Context) (done func(), _ error) {
	if o.kind.Resource != Services.Resource || ctx.Value(hurryKey{}) != nil {
		return func() {}, nil
	}
	select {
	case o.cluster.turns <- struct{}{}:
		done = sync.OnceFunc(func() { <-o.cluster.turns })
		time.AfterFunc(longestTurn, done)
		return done, nil
	case <-time.After(patience):
	case <-ctx.Done():
	}
	return nil, ErrNoTurn
}
