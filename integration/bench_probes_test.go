package integration

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/testenv"
)

const (
	probedApps    = 1000
	probeFailures = 3
	probeSpan     = 20 * time.Second
	// lateAfter is how long after the one before a probe still counts as on time.
	lateAfter = 1250 * time.Millisecond
	// proberVariable makes the test's binary a bare prober of the endpoints that it lists.
	proberVariable = "BENCH_PROBE_ENDPOINTS"
)

// BenchmarkProbes holds 1,000 apps in 3 locations on one worker, each with an HTTP check every second, and then breaks some of them.
func BenchmarkProbes(b *testing.B) {
	medians(b, func(b *testing.B, f figures) {
		r, locations, apps := newRig(b), numbered("eu-", 3), numbered("app", probedApps)
		defer r.stop()
		servers := newProbedServers(b)
		bare := servers.bareCPU(b)
		r.add("api,scheduler")
		worker := r.add("worker")
		r.locate(0, locations...)
		r.adopt(apps, in(locations...))
		for i, app := range apps {
			r.publish(app, fmt.Sprintf(`{"kind": "Rollout", "app": %q, "version": "v2", "locations": ["eu-0", "eu-1", "eu-2"], "routes": [{"endpoints": [%q]}],
				"checks": [{"name": "health", "http": {"path": "/%[1]s/${location}"}, "interval": "1s", "failures": %[3]d}],
				"strategy": {"steps": [{"traffic": 10, "hold": "1h"}], "waves": [["eu-0", "eu-1", "eu-2"]]}}`, app, servers.endpoints[i%len(servers.endpoints)], probeFailures))
		}
		r.awaitChanges(2 * len(apps) * len(locations))
		time.Sleep(10 * time.Second)

		all, own := r.cpuSeconds(), r.metric(worker, "process_cpu_seconds_total")
		gaps := servers.gapsOver(probeSpan)
		all, own = r.cpuSeconds()-all, r.metric(worker, "process_cpu_seconds_total")-own
		made, late := float64(len(gaps)), 0.0
		for _, gap := range gaps {
			if gap > millis(lateAfter) {
				late++
			}
		}
		f.add("probes/s", made/probeSpan.Seconds())
		f.add("late-%", 100*late/made)
		f.add("gap-p99-ms", quantile(gaps, 0.99))
		f.add("bare-cpu-us", 1e6*bare)
		f.add("worker-cpu-us", 1e6*own/made)
		f.add("cpu-us", 1e6*all/made)
		f.add("cpu-ratio", all/made/bare)
		f.add("MB", r.largestMB())

		extra := r.breakInTurn(servers, apps[:40])
		f.add("fault-extra-ms", quantile(extra, 0.5))
		f.add("fault-extra-max-ms", quantile(extra, 0.999))
	})
}

// breakInTurn breaks each app in one location just after a probe, which is the worst moment. It returns
// how much longer than the check's failures take it was until the router's write, in ms.
func (r *rig) breakInTurn(servers *probedServers, apps []string) []float64 {
	changes, broke := make([]func() time.Time, len(apps)), make([]<-chan time.Time, len(apps))
	for i, app := range apps {
		changes[i], broke[i] = r.router.watch(r.t, app), servers.breakAfterNext("/"+app+"/eu-1")
		time.Sleep(130 * time.Millisecond)
	}
	extra := make([]float64, len(apps))
	for i := range apps {
		extra[i] = millis(changes[i]().Sub(<-broke[i]) - probeFailures*time.Second)
	}
	return extra
}

// probedServers answer health checks with as little work as they can, and note when each path was asked for.
type probedServers struct {
	endpoints   []string
	connections atomic.Int64

	mu       sync.Mutex
	last     map[string]time.Time
	gaps     []float64
	breaking map[string]chan time.Time
	broken   map[string]bool
}

func newProbedServers(t testing.TB) *probedServers {
	s := &probedServers{last: map[string]time.Time{}, breaking: map[string]chan time.Time{}, broken: map[string]bool{}}
	// One address would run out of clients' ports.
	for range 50 {
		config := net.ListenConfig{KeepAlive: -1}
		listener := testenv.Must(config.Listen(t.Context(), "tcp", testenv.FreeAddress(t)))
		t.Cleanup(func() { listener.Close() })
		s.endpoints = append(s.endpoints, listener.Addr().String())
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				s.connections.Add(1)
				go s.answer(conn)
			}
		}()
	}
	return s
}

func (s *probedServers) answer(conn net.Conn) {
	defer conn.Close()
	var request [512]byte
	n, _ := conn.Read(request[:]) // A look at readiness sends nothing.
	if words := bytes.SplitN(request[:n], []byte(" "), 3); len(words) == 3 {
		fmt.Fprintf(conn, "HTTP/1.1 %d \r\nContent-Length: 2\r\nConnection: close\r\n\r\nok", s.note(string(words[1])))
	}
}

func (s *probedServers) note(path string) (status int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if last, found := s.last[path]; found {
		s.gaps = append(s.gaps, millis(now.Sub(last)))
	}
	if s.last[path] = now; s.broken[path] {
		return http.StatusInternalServerError
	}
	if broke := s.breaking[path]; broke != nil {
		s.broken[path] = true
		broke <- now
	}
	return http.StatusOK
}

// gapsOver returns, for each probe of the time to come, the ms since the one before it.
func (s *probedServers) gapsOver(span time.Duration) []float64 {
	take := func() (gaps []float64) {
		s.mu.Lock()
		defer s.mu.Unlock()
		gaps, s.gaps = s.gaps, nil
		return gaps
	}
	take()
	time.Sleep(span)
	return take()
}

func (s *probedServers) breakAfterNext(path string) <-chan time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.breaking[path] = make(chan time.Time, 1)
	return s.breaking[path]
}

// bareCPU returns the CPU seconds that a bare prober, in a process of its own, takes for a probe.
func (s *probedServers) bareCPU(t testing.TB) float64 {
	prober := exec.CommandContext(t.Context(), testenv.Must(os.Executable()))
	prober.Env, prober.Stderr = append(os.Environ(), proberVariable+"="+strings.Join(s.endpoints, " ")), os.Stderr
	return testenv.Must(strconv.ParseFloat(string(testenv.Must(prober.Output())), 64))
}

// beProber makes the same probes with net/http, each on a new connection and with a timeout, and prints the CPU seconds that one takes.
func beProber(endpoints []string) {
	const targets = 3 * probedApps
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	var made atomic.Int64
	probe := func(url string) {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		response, err := client.Do(testenv.Must(http.NewRequestWithContext(ctx, http.MethodGet, url, nil)))
		if err != nil {
			return
		}
		defer response.Body.Close()
		if _, err := io.Copy(io.Discard, response.Body); err == nil {
			made.Add(1)
		}
	}
	for i := range targets {
		time.AfterFunc(time.Duration(i)*time.Second/targets, func() {
			for range time.Tick(time.Second) {
				probe(fmt.Sprintf("http://%s/bare/%d", endpoints[i%len(endpoints)], i))
			}
		})
	}
	used := func() float64 {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for another's usage.
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
	}
	time.Sleep(3 * time.Second)
	cpu, probes := used(), made.Load()
	time.Sleep(probeSpan / 2)
	fmt.Print((used() - cpu) / float64(made.Load()-probes))
}
