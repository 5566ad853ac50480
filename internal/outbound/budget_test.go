package outbound

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidegate/tidegate/internal/testenv"
)

// takeNow returns nil if it would have to wait.
func takeNow(b *Budget, app string, need int) *Turn {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	turn, _ := b.Account(app).Take(ended, need)
	return turn
}

func TestAppsWhoseHostsHangLeaveRoomForAnother(t *testing.T) {
	b := NewBudget(2048)
	for i := range 8 {
		held := 0
		for takeNow(b, fmt.Sprint("hung-", i), 8) != nil {
			held += 8
		}
		if i == 0 && held != 512 {
			t.Errorf("an app alone holds %d, want a quarter", held)
		}
	}
	if takeNow(b, "shop", 100) == nil {
		t.Errorf("only %d are free", b.free)
	}
}

func TestLargeAppsWhoseHostsHangLeaveRoomForASmallerOne(t *testing.T) {
	for _, need := range []int{128, 256, 512} {
		b := NewBudget(2048)
		for i := range 50 {
			takeNow(b, fmt.Sprint("hung-", i), need)
		}
		if takeNow(b, "shop", need/2) == nil {
			t.Errorf("beside apps that hold %d each, only %d are free", need, b.free)
		}
	}
}

func TestEveryNeedIsMetWithinTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 64
		b, random := NewBudget(size), rand.New(rand.NewPCG(1, 2))
		var open atomic.Int64
		var jobs sync.WaitGroup
		for range 2000 {
			app, need := fmt.Sprint(random.IntN(1+random.IntN(30))), random.IntN(size/2)
			takes, patience := time.Duration(random.IntN(50))*time.Millisecond, time.Duration(random.IntN(60))*time.Second
			jobs.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				turn, err := b.Account(app).Take(ctx, need)
				if err != nil {
					if patience > 30*time.Second {
						t.Errorf("app %s did not get %d in %v", app, need, patience)
					}
					return
				}
				if now := open.Add(int64(turn.Size())); now > size {
					t.Errorf("%d are open", now)
				}
				for _, part := range []*Turn{turn.Split(need / 2), turn} {
					time.Sleep(takes / 2)
					open.Add(-int64(part.Size()))
					part.Release()
					part.Release()
				}
			})
		}
		if jobs.Wait(); b.free != size || len(b.apps)+len(b.queue) > 0 {
			t.Errorf("at the end %d are free, and %d apps are known", b.free, len(b.apps))
		}
	})
}

func TestSmallNeedsDoNotStarveALargeOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(64)
		busy, stop := context.WithTimeout(t.Context(), time.Minute)
		var apps sync.WaitGroup
		for i := range 100 {
			apps.Go(func() {
				for busy.Err() == nil {
					turn := testenv.Must(b.Account(fmt.Sprint(i)).Take(t.Context(), 1))
					time.Sleep(time.Second + time.Duration(i)*time.Millisecond)
					turn.Release()
				}
			})
		}
		synctest.Wait()
		if turn, err := b.Account("large").Take(busy, 16); err != nil {
			t.Error("it waited for a minute")
		} else {
			turn.Release()
		}
		stop()
		apps.Wait()
	})
}

func TestThePaceHoldsUpOnlyAnAppThatHasMoreThanAFewConnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, began := NewBudget(4096), time.Now()
		b.Pace(1000)
		b.crowded = func() bool { return time.Since(began) > time.Second }
		for range unpaced + burst + 500 {
			testenv.Must(b.Account("big").Take(t.Context(), 1))
		}
		if took := time.Since(began); took != 499*time.Millisecond {
			t.Errorf("500 past the burst took %v", took)
		}
		if takeNow(b, "big", 1) != nil || takeNow(b, "shop", 100) == nil {
			t.Error("the wrong app waits")
		}
		time.Sleep(time.Minute)
		if takeNow(b, "big", 1) != nil || takeNow(b, "blog", 100) == nil {
			t.Error("in a process that is short of time, the wrong app waits")
		}
		for held := range unpaced + 1 {
			if waits := takeNow(b, "small", 1) == nil; waits != (held == unpaced) {
				t.Errorf("with %d held, waiting is %v", held, waits)
			}
		}
	})
}

func TestAProcessKeepsOnlySoManyConnectionsAlive(t *testing.T) {
	var open atomic.Int64
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		open.Add(map[http.ConnState]int64{http.StateNew: 1, http.StateClosed: -1}[state])
	}
	server.Start()
	defer server.Close()
	for range maxKept + 100 {
		client := testenv.Must(Dialer{}.HTTP(HTTPOptions{}))
		defer client.HTTPClient.CloseIdleConnections()
		response, err := client.Get(server.URL)
		testenv.Check(t, err)
		testenv.Must(io.Copy(io.Discard, response.Body))
		response.Body.Close()
	}
	testenv.Eventually(t, func() error {
		if n := open.Load(); n > maxKept || n < maxKept/2 {
			return fmt.Errorf("%d connections are open", n)
		}
		return nil
	})
}
