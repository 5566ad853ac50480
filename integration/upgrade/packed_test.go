package upgrade

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
)

// A rollout in many locations has packed jobs, which the old release cannot read.
func TestAWideRolloutIsCheckedEverywhereByEachMixOfProcesses(t *testing.T) {
	fromEachRelease(t, func(t *testing.T, old release) {
		i := newInstallation(t, old)
		i.start(today, "api")
		leader, worker := i.start(today, "scheduler"), i.start(old, "worker")
		wide := &app{client: i.client(t, today), name: "wide", installation: i, t: t}
		var names, locations []string
		for n := range 10 {
			names = append(names, fmt.Sprint("l", n))
			locations = append(locations, fmt.Sprintf("{kind: Location, name: l%d, router: {webhook: {url: %q}, settle: 0s}}", n, newHook(t).url))
		}
		wide.submit(locations...)
		var asked sync.Map
		submit := func(version string) {
			backend := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { asked.Store(r.Header.Get("X-From"), true) }))
			t.Cleanup(backend.Close)
			wide.submit(fmt.Sprintf("{kind: Rollout, app: wide, version: %s, locations: [%s], routes: [{endpoints: [%q]}], strategy: {steps: [{traffic: 100}]}, "+
				"checks: [{name: health, http: {headers: {X-From: '${version} ${location}'}}, timeout: 30s}]}", version, strings.Join(names, ", "), backend.Listener.Addr()))
		}
		completes := func(version string) {
			t.Helper()
			wide.await(version, "Completed")
			for _, location := range names {
				if _, found := asked.Load(version + " " + location); !found {
					t.Errorf("%s completed unchecked in %s", version, location)
				}
			}
		}
		submit("v1")
		completes("v1")

		// With no worker there, the new leader packs jobs, and the old release finds them.
		i.stop(worker)
		leader = i.replace(leader, today)
		submit("v2")
		if jobs := i.askRedis("HVALS", "tidegate:{0}:jobs"); !strings.Contains(jobs, `"packed"`) {
			t.Fatalf("no job is packed: %s", jobs)
		}
		leader, worker = i.replace(leader, old), i.start(old, "worker")
		completes("v2")

		i.replace(worker, today)
		i.replace(leader, today)
		submit("v3")
		completes("v3")
		i.keptToItsRights()
	})
}
