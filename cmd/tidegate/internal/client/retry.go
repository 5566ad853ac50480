package client

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/backoff"
	"github.com/tidegate/tidegate/internal/sleep"
)

// timing holds the client's waits. From absent on, they say how long each kind of trouble is ridden out.
type timing struct {
	poll, firstRetry, longestRetry time.Duration
	// absent is for an address that has never answered, which is most likely wrong.
	absent time.Duration
	// forgotten is for a rollout that the server has lost, as it may for a moment after a Redis failover.
	forgotten time.Duration
	// request is for getting one answer, and outage for following a rollout.
	request, outage time.Duration
	// silence is for an event stream, on which the API sends something every 15 seconds.
	silence time.Duration
}

var defaultTiming = timing{
	poll:         200 * time.Millisecond,
	firstRetry:   100 * time.Millisecond,
	longestRetry: time.Second,
	absent:       500 * time.Millisecond,
	forgotten:    15 * time.Second,
	request:      time.Minute,
	outage:       5 * time.Minute,
	silence:      45 * time.Second,
}

// Retry repeats a read while the server is away, for as long as a request would be sent again.
func (c *Client) Retry(ctx context.Context, read func() error) error {
	return c.retry(ctx, c.timing.request, 0, read)
}

// retry repeats a call until it works or has failed for too long: patience for an error that
// may pass, and notFound for a 404.
func (c *Client) retry(ctx context.Context, patience, notFound time.Duration, call func() error) error {
	began := time.Now()
	var last error
	for failures := 1; ; failures++ {
		err := call()
		switch {
		case err == nil:
			c.away.Store(false)
			return nil
		case ctx.Err() != nil:
			return cutShort(ctx, last)
		case time.Since(began) >= c.allowance(err, patience, notFound):
			return err
		}
		last = err
		if c.options.Notify != nil && c.connected.Load() && !c.away.Swap(true) {
			c.options.Notify(tryingAgain(err))
		}
		if !sleep.For(ctx, backoff.Delay(c.timing.firstRetry, c.timing.longestRetry, failures)) {
			return cutShort(ctx, last)
		}
	}
}

// inTurn repeats only a call that was over a rate limit, which is known to have done nothing. It waits as long as it is asked to.
func (c *Client) inTurn(ctx context.Context, call func() error) error {
	began := time.Now()
	for first := true; ; first = false {
		err := call()
		f, known := errors.AsType[*failure](err)
		if !known || f.status != http.StatusTooManyRequests {
			return err
		}
		wait := max(f.retryAfter, c.timing.longestRetry)
		if wait > c.timing.request-time.Since(began) {
			return err
		}
		if first && c.options.Notify != nil {
			c.options.Notify("the server is over its limit of sign-ins; waiting for a turn")
		}
		if !sleep.For(ctx, wait) {
			return cutShort(ctx, err)
		}
	}
}

// retryAfter reads seconds or a date, and is not positive for anything else.
func retryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	if date, err := http.ParseTime(text); err == nil {
		return time.Until(date)
	}
	seconds, _ := strconv.ParseUint(text, 10, 32)
	return time.Duration(seconds) * time.Second
}

func tryingAgain(err error) string {
	if strings.HasSuffix(err.Error(), ".") {
		return err.Error() + " Trying again."
	}
	return err.Error() + "; trying again"
}

func (c *Client) allowance(err error, patience, notFound time.Duration) time.Duration {
	f, known := errors.AsType[*failure](err)
	switch {
	case errors.Is(err, ErrQueued):
		return patience
	case !known:
		return 0
	case f.status == http.StatusNotFound:
		return notFound
	case !f.transient:
		return 0
	case !c.connected.Load():
		return c.timing.absent
	}
	return patience
}

// cutShort says why the context ended, and what was in the way at the time.
func cutShort(ctx context.Context, last error) error {
	return errors.Join(context.Cause(ctx), last)
}
