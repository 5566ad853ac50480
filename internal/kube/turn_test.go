package kube

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestALongLineOfServicesNeverFloodsTheAPIServerAndHoldsNoJobForLong(t *testing.T) {
	const turns = int32(patience / longestTurn)
	t.Run("each is answered", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { standInLine(t, longestTurn/4, servicesAtOnce, 4*turns*servicesAtOnce) })
	})
	t.Run("each hangs", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { standInLine(t, Timeout, (turns+1)*servicesAtOnce, turns*servicesAtOnce) })
	})
}

// standInLine takes how long each request lasts, how many may be under way, and how many must get their turn.
func standInLine(t *testing.T, takes time.Duration, most, least int32) {
	services, began := Services.In(&Cluster{turns: make(chan struct{}, servicesAtOnce)}, "shop"), time.Now()
	var sent, answered atomic.Int32
	var all sync.WaitGroup
	for range 1000 {
		all.Go(func() {
			done, err := services.awaitTurn(t.Context())
			if time.Since(began) > patience {
				t.Errorf("one waited for %v", time.Since(began))
			}
			if err != nil {
				return
			}
			defer done()
			if now := sent.Add(1) - answered.Load(); now > most {
				t.Errorf("%d requests are under way", now)
			}
			time.Sleep(takes)
			answered.Add(1)
		})
	}
	synctest.Wait()
	if _, err := services.awaitTurn(Hurry(t.Context())); err != nil || time.Since(began) > 0 {
		t.Errorf("a take-back waited for %v (%v)", time.Since(began), err)
	}
	if all.Wait(); sent.Load() < least {
		t.Errorf("%d were sent", sent.Load())
	}
}
