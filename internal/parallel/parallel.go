// Package parallel runs tasks side by side.
package parallel

import (
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// For calls do for 0 to n-1, beginning them in that order, with at most limit calls at once, and waits for all of them.
// A panic in one becomes the caller's, whose guard does not reach other goroutines.
func For(n, limit int, do func(i int)) {
	if n == 1 {
		do(0)
		return
	}
	var taken atomic.Int64
	var crashed atomic.Pointer[crash]
	// Most calls cost less than growing a new goroutine's stack does, so each goroutine makes many.
	work := func() {
		defer func() {
			if cause := recover(); cause != nil {
				crashed.CompareAndSwap(nil, &crash{fmt.Sprint(cause), string(debug.Stack())})
			}
		}()
		for i := int(taken.Add(1)) - 1; i < n; i = int(taken.Add(1)) - 1 {
			do(i)
		}
	}
	var helpers sync.WaitGroup
	for range min(n, limit) - 1 {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
	if first := crashed.Load(); first != nil {
		panic(first)
	}
}

// crash has its stack for a log, and leaves that out of messages.
type crash struct{ Cause, Stack string }

func (c *crash) String() string { return c.Cause }
