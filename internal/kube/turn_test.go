package kube

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestALongLineOfServicesNeverFloodsTheAPIServer(t *testing.T) {
	for name, c := range map[string]struct {
		takes time.Duration
		most  int32
	}{
		"each is answered": {takes: longestTurn / 4, most: servicesAtOnce},
		"each hangs":       {takes: Timeout - time.Millisecond, most: servicesAtOnce * int32(Timeout/longestTurn)},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				services := Services.In(&Cluster{turns: make(chan struct{}, servicesAtOnce)}, "shop")
				var sent atomic.Int32
				var all sync.WaitGroup
				for range 1000 {
					all.Go(func() {
						defer services.awaitTurn(t.Context())()
						if now := sent.Add(1); now > c.most {
							t.Errorf("%d requests are under way", now)
						}
						time.Sleep(c.takes)
						sent.Add(-1)
					})
				}
				synctest.Wait()
				began := time.Now()
				if services.awaitTurn(Hurry(t.Context()))(); time.Since(began) > 0 {
					t.Errorf("a take-back waited for %v", time.Since(began))
				}
				if all.Wait(); time.Since(began) > 1000/servicesAtOnce*longestTurn+Timeout {
					t.Errorf("the line took %v", time.Since(began))
				}
			})
		})
	}
}
