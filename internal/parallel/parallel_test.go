package parallel

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

func TestEachTurnRunsOnceAndAsManyAtOnceAsTheLimit(t *testing.T) {
	const limit = 3
	var running atomic.Int32
	var first sync.WaitGroup
	first.Add(limit)
	runs := make([]int, 50)
	For(len(runs), limit, func(i int) {
		defer running.Add(-1)
		if now := running.Add(1); now > limit {
			t.Errorf("%d run at once", now)
		}
		if runs[i]++; i < limit {
			first.Done()
			first.Wait()
		}
	})
	if slices.Min(runs) != 1 || slices.Max(runs) != 1 {
		t.Errorf("the turns ran %v times", runs)
	}
}

func TestAPanicInAnyGoroutineIsTheCallers(t *testing.T) {
	defer func() {
		if cause := fmt.Sprint(recover()); cause != "broken" {
			t.Errorf("the caller got %q", cause)
		}
	}()
	var both sync.WaitGroup
	both.Add(2)
	For(2, 2, func(int) {
		both.Done()
		both.Wait()
		panic("broken")
	})
}
