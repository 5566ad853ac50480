package parallel

import (
	"context"
	"time"
)

// linger is how long a goroutine that has done a task waits for another.
const linger = time.Second

// Crew gives tasks to goroutines that have just done one, since growing a new one's stack costs as much as a small task.
type Crew struct {
	tasks chan func()
	ended <-chan struct{}
}

// NewCrew returns one whose goroutines wait for no more tasks once ctx has ended.
func NewCrew(ctx context.Context) Crew { return Crew{make(chan func()), ctx.Done()} }

// Go begins a task at once, on a new goroutine if none is idle.
func (c Crew) Go(task func()) {
	select {
	case c.tasks <- task:
	default:
		go c.work(task)
	}
}

func (c Crew) work(task func()) {
	for idle := time.NewTimer(linger); ; {
		task()
		idle.Reset(linger)
		select {
		case task = <-c.tasks:
		case <-idle.C:
			return
		case <-c.ended:
			return
		}
	}
}
