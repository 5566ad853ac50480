package kube

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/labels"
)

// Alarm wakes one goroutine when some objects change. Set it, look at them, and wait if they are not yet as wanted.
// It stays silent for objects that are not Watched.
type Alarm struct {
	rung   chan struct{}
	unsets []func()
}

// NewAlarm returns one that must be stopped.
func NewAlarm() *Alarm { return &Alarm{rung: make(chan struct{}, 1)} }

// Wake sets an alarm for each change of one object, which need not exist yet.
func (o Objects[T]) Wake(alarm *Alarm, name string) {
	alarm.unsets = append(alarm.unsets, o.informer().setAlarm(name, alarm.rung))
}

// WakeFor sets an alarm for each change of the objects that a selector picks, and perhaps of others.
// The selector must need some label to have one value.
func (o Objects[T]) WakeFor(alarm *Alarm, selector labels.Selector) {
	from := o.informer()
	if key, found := from.rarest(keysIn(selector)); found {
		alarm.unsets = append(alarm.unsets, from.setAlarm(key, alarm.rung))
	}
}

// Wait reports whether there has been a change since the last call, and waits some time for one.
func (a *Alarm) Wait(ctx context.Context, patience time.Duration) bool {
	if patience <= 0 {
		return false
	}
	select {
	case <-a.rung:
		return true
	case <-time.After(patience):
	case <-ctx.Done():
	}
	return false
}

// Stop takes the alarm off all of its objects.
func (a *Alarm) Stop() {
	for _, unset := range a.unsets {
		unset()
	}
}
