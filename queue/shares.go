package queue

import (
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// NATS can limit a subject's messages, but not its bytes. So an app's share of a stream is a count times a size.
const (
	// maxRequestSize is the largest document, with room for headers.
	maxRequestSize = (512 + 16) << 10
	// ordinaryMessage is more than most requests and events take.
	ordinaryMessage = 16 << 10
	// These give an app about a quarter of a stream.
	bytesPerRequest = 2 << 20
	bytesPerEvent   = 4 * ordinaryMessage
	// leastEvents leaves room for an event from each of an app's locations, twice over.
	leastEvents = 2048
)

// ErrFull means that a request was not stored, because too many others wait for a scheduler. It may be sent again.
var ErrFull = errors.New("the queue is full")

var errStreamFull = fmt.Errorf("%w: stream %s has no room left; see that a scheduler leads, or raise the stream's max_bytes", ErrFull, streamRequests)

// sized gives the stream of requests or of events a size, and each subject its share of that.
func sized(config jetstream.StreamConfig, bytes int64) jetstream.StreamConfig {
	config.MaxBytes = bytes
	config.MaxMsgsPerSubject = shareOf(config)
	if config.Name == streamRequests {
		config.Discard, config.DiscardNewPerSubject, config.MaxMsgSize = jetstream.DiscardNew, true, maxRequestSize
	}
	return config
}

// shareOf returns how many messages a subject should be able to hold.
func shareOf(config jetstream.StreamConfig) int64 {
	bytes := max(config.MaxBytes, leastStreamBytes)
	if config.MaxBytes <= 0 {
		bytes = mostStreamBytes
	}
	if config.Name == streamRequests {
		return bytes / bytesPerRequest
	}
	return max(bytes/bytesPerEvent, leastEvents)
}

// refusesPerSubject reports whether NATS knows DiscardNewPerSubject. One that does not would drop a subject's oldest request.
func (b *Broker) refusesPerSubject() bool { return !olderThan(b.Version(), 9, 1) }

// fullness returns an ErrFull if that is why NATS refused a request. Only the text tells these from a failure of its disk.
func fullness(err error, subject string) error {
	switch {
	case !hasCode(err, codeNotStored):
	case strings.Contains(err.Error(), "maximum messages per subject"):
		return fmt.Errorf("%w: too many requests wait on %s; see that a scheduler leads, and send fewer at once", ErrFull, subject)
	case strings.Contains(err.Error(), "maximum"):
		return errStreamFull
	}
	return nil
}
