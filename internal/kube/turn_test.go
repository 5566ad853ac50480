package kube

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestALongLineOfServicesNeverFloodsTheAPIServerAndHoldsNoJobForLong(t *testing.T) {
	for name, c := range map[string]struct {
		takes time.Duration
		// most is how many may be under way, and least how many must get their turn.
		most, least int32
	}{
		"each is answered": {takes: longestTurn / 4, most: servicesAtOnce, least: 4 * servicesAtOnce * int32(patience/longestTurn)},
		"each hangs":       {takes: Timeout, most: servicesAtOnce * int32(1+patience/longestTurn), least: servicesAtOnce * int32(patience/longestTurn)},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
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
						if now := sent.Add(1) - answered.Load(); now > c.most {
							t.Errorf("%d requests are under way", now)
						}
						time.Sleep(c.takes)
						answered.Add(1)
					})
				}
				synctest.Wait()
				if _, err := services.awaitTurn(Hurry(t.Context())); err != nil || time.Since(began) > 0 {
					t.Errorf("a take-back waited for %v (%v)", time.Since(began), err)
				}
				if all.Wait(); sent.Load() < c.least {
					t.Errorf("%d were sent", sent.Load())
				}
			})
		})
	}
}
