package integration

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"

	"github.com/tidegate/tidegate/internal/testenv"
)

// floorSlots is how many jobs the floor does at once. More make it no faster.
const floorSlots = 64

var floorScript = redis.NewScript(`return redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])`)

// floor is the least that a change can cost on a queue: it decides nothing, and checks nothing. Like Tidegate, it sends
// the scripts of all jobs that have ended meanwhile in one round trip, and makes no job wait for an acknowledgement from NATS.
type floor struct {
	*rig
	redis      *redis.Client
	http       *http.Client
	generation atomic.Int64
}

// floorChange is a job whose route the router has read back.
type floorChange struct {
	job      jetstream.Msg
	readBack []byte
}

// measureFloor returns the floor's changes a second for 1,000 routes at once, and its median round trip for one.
func (r *rig) measureFloor() (perSec float64, roundTrip time.Duration) {
	f := &floor{rig: r, redis: redis.NewClient(&redis.Options{Addr: r.redis.Address})}
	defer f.redis.Close()
	testenv.Check(f.t, floorScript.Load(f.t.Context(), f.redis).Err())
	f.http = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: floorSlots}}
	defer f.http.CloseIdleConnections()

	var trips []float64
	ended := make(chan struct{})
	stop := f.serve(func(string) { ended <- struct{}{} })
	for range 2000 {
		began := time.Now()
		f.send("alone")
		<-ended
		trips = append(trips, float64(time.Since(began)))
	}
	stop()

	stop = f.serve(f.send)
	for _, route := range numbered("floor", 1000) {
		f.send(route)
	}
	perSec = perSecond(r.router.changes.Load)
	stop()
	return perSec, time.Duration(quantile(trips, 0.5))
}

func (f *floor) send(route string) {
	testenv.Check(f.t, f.js.Conn().Publish("floor.jobs", []byte(route)))
}

// serve does jobs until it is stopped. Its streams are of the same kinds as Tidegate's.
func (f *floor) serve(ended func(route string)) (stop func()) {
	ctx := context.Background()
	testenv.Must(f.js.CreateStream(ctx, jetstream.StreamConfig{Name: "EVENTS", Subjects: []string{"floor.events"}}))
	jobs := testenv.Must(f.js.CreateStream(ctx, jetstream.StreamConfig{
		Name: "JOBS", Subjects: []string{"floor.jobs"}, Retention: jetstream.WorkQueuePolicy, Storage: jetstream.MemoryStorage,
	}))
	messages := testenv.Must(testenv.Must(jobs.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "floor", MaxAckPending: -1})).Messages())
	taken, changed := make(chan jetstream.Msg), make(chan floorChange, 1000)
	var running, recording sync.WaitGroup
	running.Go(func() {
		defer close(taken)
		for message, err := messages.Next(); err == nil; message, err = messages.Next() {
			taken <- message
		}
	})
	for range floorSlots {
		running.Go(func() {
			for message := range taken {
				changed <- floorChange{message, f.change(string(message.Data()))}
			}
		})
	}
	recording.Go(func() {
		for first := range changed {
			batch := []floorChange{first}
			for range len(changed) {
				batch = append(batch, <-changed)
			}
			f.record(ctx, batch, ended)
		}
	})
	return func() {
		messages.Stop()
		running.Wait()
		close(changed)
		recording.Wait()
		<-f.js.PublishAsyncComplete()
		testenv.Check(f.t, f.js.DeleteStream(ctx, "JOBS"))
		testenv.Check(f.t, f.js.DeleteStream(ctx, "EVENTS"))
	}
}

func (f *floor) change(route string) (readBack []byte) {
	document := fmt.Sprintf(`{"app":%q,"location":"floor","route":%[1]q,"generation":%d,"backends":[{"version":"v1","weight":90,"endpoints":[%q]},{"version":"v2","weight":10,"endpoints":[%q]}]}`,
		route, f.generation.Add(1), f.endpoints[0], f.endpoints[1])
	f.call(http.MethodPut, route, strings.NewReader(document))
	return f.call(http.MethodGet, route, nil)
}

func (f *floor) record(ctx context.Context, batch []floorChange, ended func(route string)) {
	scripts := f.redis.Pipeline()
	for _, change := range batch {
		floorScript.EvalSha(ctx, scripts, []string{"floor"}, change.job.Data(), change.readBack)
	}
	testenv.Must(scripts.Exec(ctx))
	for _, change := range batch {
		testenv.Must(f.js.PublishAsync("floor.events", change.readBack))
		if err := change.job.Ack(); err != nil {
			f.t.Error(err)
		}
		ended(string(change.job.Data()))
	}
}

func (f *floor) call(method, route string, body io.Reader) []byte {
	response, err := f.http.Do(testenv.Must(http.NewRequest(method, f.router.url+"/floor/routes/"+route, body)))
	if err != nil {
		f.t.Error(err)
		return nil
	}
	defer response.Body.Close()
	return testenv.Must(io.ReadAll(response.Body))
}
