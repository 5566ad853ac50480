package parallel

import (
	"sync"
	"testing"
	"testing/synctest"
)

// The bubble also fails the test if a goroutine outlasts the crew's context.
func TestACrewMakesNoTaskWaitForAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		crew := NewCrew(t.Context())
		// The second lot finds some goroutines idle, and needs more.
		for _, tasks := range []int{3, 5} {
			var begun sync.WaitGroup
			begun.Add(tasks)
			for range tasks {
				crew.Go(func() { begun.Done(); begun.Wait() })
			}
			begun.Wait()
			synctest.Wait()
		}
		select {
		case crew.tasks <- func() {}:
		default:
			t.Error("no goroutine has waited for another task")
		}
	})
}
