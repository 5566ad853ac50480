package driver

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyRoutesThatAreStillWrittenAreRemembered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var writes lastWrites
		writes.note("gone", 1)
		for generation := range int64(20) {
			writes.note("shop", generation)
			time.Sleep(30 * time.Second)
			writes.note("blog", generation)
			if !writes.was("shop", generation) || writes.was("shop", generation-1) {
				t.Fatalf("half a minute after generation %d, that is not the last", generation)
			}
		}
		if writes.was("gone", 1) {
			t.Error("a route is remembered ten minutes after its last write")
		}
	})
}
