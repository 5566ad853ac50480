package driver

import (
	"sync"
	"time"
)

// writeMemory is several times the usual wait between a job's tries. A repeat that comes later only costs a write.
const writeMemory = 2 * time.Minute

// lastWrites holds the generation that each route was lately given. It forgets, since nothing tells a driver that an app has gone.
type lastWrites struct {
	mu sync.Mutex
	// recent holds the writes since a time, and earlier those of the period before.
	recent, earlier map[string]int64
	since           time.Time
}

func (w *lastWrites) note(route string, generation int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.since) > writeMemory {
		w.recent, w.earlier, w.since = map[string]int64{}, w.recent, time.Now()
	}
	w.recent[route] = generation
}

func (w *lastWrites) was(route string, generation int64) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	last, found := w.recent[route]
	if !found {
		last, found = w.earlier[route]
	}
	return found && last == generation
}
