package status

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/rollout"
)

func TestAQueuedRequestIsToldItsCause(t *testing.T) {
	up, now := Servers{NATSConnected: true}, time.Now()
	led := Installation{Processes: []rollout.Process{{Role: "scheduler", Leader: true}}}
	late := led
	late.Facts.Now, late.OwedEvents, late.OwedSince = now, 1, now.Add(-time.Minute)
	for want, got := range map[string]string{
		"A scheduler leads, and the request waits in line.": Queued(up, led),
		"No scheduler runs":                 Queued(up, Installation{}),
		"has not taken the lease":           Queued(up, Installation{Processes: []rollout.Process{{Role: "scheduler"}}}),
		"--confirm":                         Queued(up, Installation{Unconfirmed: true}),
		"may have been handled":             Queued(up, late),
		"NATS is not connected. Start NATS": Queued(Servers{}, led),
		"Cannot use Redis. Start Redis":     Queued(Servers{NATSConnected: true, RedisErr: errors.New("cannot use Redis")}, Installation{}),
	} {
		if !strings.HasPrefix(got, "The request is stored") || !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestSilenceFromNATSComesWithAFixThatAllowsForLoad(t *testing.T) {
	finding := Servers{NATSConnected: true, NATSErr: context.DeadlineExceeded}.nats()[0]
	for _, said := range []string{finding.Fix, NATSTrouble(context.DeadlineExceeded).Error()} {
		if !strings.Contains(said, "overloaded") {
			t.Errorf("got %q", said)
		}
	}
}
