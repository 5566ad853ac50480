package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/testenv"
)

// longRamp has the most steps that a rollout may have, and no holds.
const longRamp = `{"ramp": {"increment": 0.5, "interval": "0s"}}`

// figures collects what each run of a benchmark measured, by unit.
type figures map[string][]float64

func (f figures) add(unit string, value float64) { f[unit] = append(f[unit], value) }

// medians runs a benchmark as often as -benchtime says, each time on new servers, and reports each figure's median.
func medians(b *testing.B, run func(*testing.B, figures)) {
	f := figures{}
	for b.Loop() {
		run(b, f)
	}
	b.ReportMetric(0, "ns/op")
	for unit, median := range f.medians() {
		b.ReportMetric(median, unit)
	}
}

func (f figures) medians() map[string]float64 {
	medians := map[string]float64{}
	for unit, values := range f {
		medians[unit] = quantile(values, 0.5)
	}
	return medians
}

// besideFirstRelease takes the same measurements of both binaries, adds them with their ratios, and returns today's.
func (f figures) besideFirstRelease(b *testing.B, measure func(*rig) map[string]float64) map[string]float64 {
	on := func(r *rig) map[string]float64 {
		defer r.stop()
		return measure(r)
	}
	first, today := on(newFirstRig(b)), on(newRig(b))
	for unit, value := range today {
		f.add(unit, value)
		f.add("first-"+unit, first[unit])
		f.add(unit+"/first", value/first[unit])
	}
	return today
}

func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)))]
}

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }

// perSecond measures how fast a count rises, once it has had time to reach its pace.
func perSecond(count func() int64) float64 {
	const warmUp, window = 2 * time.Second, 8 * time.Second
	time.Sleep(warmUp)
	before, began := count(), time.Now()
	time.Sleep(window)
	return float64(count()-before) / time.Since(began).Seconds()
}

// rig is an installation under a benchmark. Unlike a test's, it has no subscriber that would take a share of the CPU.
type rig struct {
	*system
	js     jetstream.JetStream
	router *bareRouter
	// endpoints are servers that accept connections, for odd and even versions.
	endpoints [2]string
	// urls holds each process's address.
	urls map[*testenv.Process]string
}

func newRig(t testing.TB) *rig {
	r := &rig{system: &system{cli: cli{t: t}, redis: testenv.Redis(t), nats: testenv.NATS(t)}, router: newBareRouter(t), urls: map[*testenv.Process]string{}}
	conn := testenv.Must(nats.Connect(r.nats.URL, nats.MaxReconnects(-1)))
	t.Cleanup(conn.Close)
	r.js = testenv.Must(jetstream.New(conn))
	r.endpoints = [2]string{acceptor(t), acceptor(t)}
	return r
}

// newFirstRig is newRig with the first release in place of today's binary.
func newFirstRig(t testing.TB) *rig {
	r := newRig(t)
	r.release = firstRelease()
	return r
}

// acceptor stands for a version's servers.
func acceptor(t testing.TB) string {
	config := net.ListenConfig{KeepAlive: -1}
	listener := testenv.Must(config.Listen(t.Context(), "tcp", testenv.FreeAddress(t)))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	return listener.Addr().String()
}

// add starts a process. The first must have the api role.
func (r *rig) add(roles string) *testenv.Process {
	process, url := r.serve(roles)
	if r.urls[process] = url; r.api == nil {
		r.api, r.apiURL, r.env = process, url, []string{"TIDEGATE_SERVER=" + url}
	}
	return process
}

// stop frees the machine for the next run.
func (r *rig) stop() {
	for _, process := range append(r.processes, r.redis.Process, r.nats.Process) {
		process.Kill()
	}
}

// publish waits for room, as a client should.
func (r *rig) publish(app, document string) {
	r.t.Helper()
	testenv.Eventually(r.t, func() error {
		_, err := r.js.Publish(r.t.Context(), "tidegate.requests."+app, []byte(document))
		if _, refused := errors.AsType[*jetstream.APIError](err); !refused {
			testenv.Check(r.t, err)
		}
		return err
	})
}

func (r *rig) command(app, action string) {
	r.publish(app, fmt.Sprintf(`{"kind": "Command", "app": %q, "action": %q}`, app, action))
}

func (r *rig) locate(settle time.Duration, locations ...string) {
	for _, name := range locations {
		r.publish("_", fmt.Sprintf(`{"kind": "Location", "name": %q, "router": {"webhook": {"url": "%s/%[1]s"}, "settle": "%[3]v"}}`, name, r.router.url, settle))
	}
}

func (r *rig) rolloutOf(app string, version int, strategy string, locations []string) string {
	return fmt.Sprintf(`{"kind": "Rollout", "app": %q, "version": "v%d", "locations": %s, "routes": [{"endpoints": [%q]}], "strategy": %s}`,
		app, version, testenv.Must(json.Marshal(locations)), r.endpoints[version%2], strategy)
}

func (r *rig) rollOut(app string, version int, strategy string, locations ...string) {
	r.publish(app, r.rolloutOf(app, version, strategy, locations))
}

// adopt brings v1 of some apps to all their traffic. The first scheduler must lead.
func (r *rig) adopt(apps []string, locationsOf func(i int) []string) {
	before := r.events("rollout.completed")
	for i, app := range apps {
		r.rollOut(app, 1, "{}", locationsOf(i)...)
	}
	r.awaitEvents("rollout.completed", before+int64(len(apps)))
}

func in(locations ...string) func(int) []string { return func(int) []string { return locations } }

func numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = prefix + strconv.Itoa(i)
	}
	return names
}

// sample adds up the lines of a page of metrics that start with a series and have some labels.
func sample(page, series string, labels ...string) (sum float64) {
	for line := range strings.Lines(page) {
		if strings.HasPrefix(line, series) && !slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(line, label) }) {
			sum += testenv.Must(strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64))
		}
	}
	return sum
}

func (r *rig) metric(process *testenv.Process, series string, labels ...string) float64 {
	status, page := getPage(r.t, r.urls[process]+"/metrics")
	if status != http.StatusOK {
		r.t.Fatal(page)
	}
	return sample(page, series, labels...)
}

// total adds up a metric over the processes that are running.
func (r *rig) total(series string, labels ...string) (sum float64) {
	for _, process := range r.processes {
		if !process.Exited() {
			sum += r.metric(process, series, labels...)
		}
	}
	return sum
}

func (r *rig) cpuSeconds() float64 {
	used := r.total("process_cpu_seconds_total")
	if used == 0 {
		r.t.Fatal("the processes report no CPU time: they need a /proc of their own namespace, so run as root")
	}
	return used
}

func (r *rig) events(kind string) int64 { return int64(r.total("tidegate_events_total", `"`+kind+`"`)) }

// awaitEvents is patient for as long as the count rises.
func (r *rig) awaitEvents(kind string, want int64) {
	r.t.Helper()
	for have, rose := int64(-1), time.Now(); have < want; time.Sleep(100 * time.Millisecond) {
		if now := r.events(kind); now > have {
			have, rose = now, time.Now()
		} else if time.Since(rose) > testenv.Patience {
			r.t.Fatalf("there are %d %s events, want %d", have, kind, want)
		}
	}
}
