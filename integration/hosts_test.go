package integration

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

// hostVariable names a folder, and makes the test program one host of an app, as deployScript starts it.
const hostVariable = "SHOP_HOST_DIR"

// deployScript kills the old process outright, so that a request which was not drained fails. It waits while its folder has the file "stall".
const deployScript = `#!/bin/sh
cd "$(dirname "$0")"
echo "$TIDEGATE_VERSION $TIDEGATE_ENDPOINT" >> deploys
echo "stopping the old process"
[ -f "$TIDEGATE_PORT.pid" ] && kill -9 "$(cat "$TIDEGATE_PORT.pid")" && rm "$TIDEGATE_PORT.pid"
for _ in $(seq 1200); do [ -f stall ] || break; sleep 0.05; done
` + hostVariable + `=$PWD PROGRAM &
echo $! > "$TIDEGATE_PORT.pid"
`

// beHost serves until it is killed, its folder is gone or ten minutes have passed. SIGUSR1 ends its requests for /hold.
func beHost(dir string) {
	released, port := make(chan os.Signal, 1), os.Getenv("TIDEGATE_PORT")
	signal.Notify(released, syscall.SIGUSR1)
	var backend *testenv.Backend
	for end := time.Now().Add(10 * time.Minute); time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
		if backend == nil { // The old process may still have the port.
			started, err := testenv.ListenAt(os.Getenv("TIDEGATE_VERSION"), os.Getenv("TIDEGATE_ENDPOINT"))
			if err != nil {
				continue
			}
			failEvery, _ := strconv.Atoi(os.Getenv("TIDEGATE_PARAM_FAIL_EVERY")) // Without it, none fails.
			backend = started
			backend.Behave(5*time.Millisecond, failEvery)
		}
		if len(released) > 0 {
			backend.Release()
		}
		if _, err := os.Stat(dir); err != nil {
			return
		}
		if backend.Held() > 0 {
			if err := os.WriteFile(filepath.Join(dir, port+".held"), nil, 0o600); err != nil {
				log.Fatal(err)
			}
		}
	}
}

// rack is an app on real processes behind a real router, with the agent that deploys it.
type rack struct {
	*system
	dir, front, router string
	hosts              []string
	// first holds the process that each host began with.
	first     map[string]*testenv.Process
	agent     *testenv.Process
	agentArgs []string
}

var hostRouters = []string{"HAProxy", "nginx"}

// frontFor starts a router that sends shop's requests to some hosts. It returns the Location's router, and more flags for an agent at an address.
func frontFor(t *testing.T, kind, agent string, hosts []string) (url, router string, flags []string) {
	if kind == "nginx" {
		nginx := testenv.Nginx(t, testenv.NginxSite("shop"), map[string]string{"shop": testenv.NginxUpstream("shop", hosts...)})
		return nginx.URL, fmt.Sprintf("webhook: {url: 'http://%s'}", agent), nginx.AgentFlags()
	}
	lines := []string{"balance roundrobin", "option httpchk GET /healthz"}
	for i, host := range hosts {
		lines = append(lines, fmt.Sprintf("server web%d %s check inter 200ms", i+1, host))
	}
	haproxy := testenv.HAProxy(t, testenv.HAProxyConfig("shop", lines...))
	return haproxy.URL, fmt.Sprintf("haproxy: {addresses: [%q]}", haproxy.Admin), nil
}

// newRack has four hosts that run v1, which Tidegate has adopted.
func newRack(t *testing.T, sys *system, kind string) *rack {
	f, agent := &rack{system: sys, dir: t.TempDir(), first: map[string]*testenv.Process{}}, testenv.FreeAddress(t)
	script := filepath.Join(f.dir, "deploy.sh")
	testenv.Check(t, os.WriteFile(script, []byte(strings.Replace(deployScript, "PROGRAM", testenv.Must(os.Executable()), 1)), 0o700))
	t.Cleanup(func() { f.signalHosts(syscall.SIGKILL) })
	for range 4 {
		f.hosts = append(f.hosts, f.newHost("v1"))
	}
	var flags []string
	f.front, f.router, flags = frontFor(t, kind, agent, f.hosts)
	f.agentArgs = append([]string{"agent", "--listen", agent, "--deploy", script, "--state-dir", t.TempDir()}, flags...)
	f.agent = f.start(f.agentArgs...)
	location := fmt.Sprintf("{kind: Location, name: eu-1, router: {%s}, workloads: {webhook: {url: 'http://%s'}}}", f.router, agent)
	f.apply(location, f.release("v1", "", "")).exits(0, "Nothing is deployed in eu-1")
	return f
}

// newHost starts a version at a new address, as a team would by hand.
func (f *rack) newHost(version string) string {
	address := testenv.FreeAddress(f.t)
	cmd, port := exec.Command(testenv.Must(os.Executable())), address[strings.LastIndex(address, ":")+1:]
	cmd.Env = cleanEnvironment(hostVariable+"="+f.dir, "TIDEGATE_VERSION="+version, "TIDEGATE_ENDPOINT="+address, "TIDEGATE_PORT="+port)
	f.first[address] = testenv.Start(f.t, cmd)
	testenv.Check(f.t, os.WriteFile(filepath.Join(f.dir, port+".pid"), []byte(strconv.Itoa(f.first[address].PID())), 0o600))
	testenv.Eventually(f.t, func() error { return shows(testenv.Sample("http://"+address+"/healthz", 1), version, 100) })
	return address
}

func (f *rack) signalHosts(signal syscall.Signal) {
	for _, file := range testenv.Must(filepath.Glob(filepath.Join(f.dir, "*.pid"))) {
		text, _ := os.ReadFile(file) // A deploy may have just removed it.
		if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
			_ = syscall.Kill(pid, signal) // It may have ended.
		}
	}
}

func (f *rack) release(version, parameters, more string) string {
	return fmt.Sprintf("kind: Rollout\napp: shop\nversion: %s\nlocations: [eu-1]\nworkload: {inPlace: {parameters: {%s}}}\nroutes: [{endpoints: ['%s']}]\n%s",
		version, parameters, strings.Join(f.hosts, "', '"), more)
}

// deploys returns a line for each run of the script so far.
func (f *rack) deploys() []string {
	text, _ := os.ReadFile(filepath.Join(f.dir, "deploys")) // There is none before the first.
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}

func (f *rack) awaitHost(version string, state rollout.HostState) (found rollout.HostStatus) {
	f.t.Helper()
	testenv.Eventually(f.t, func() error {
		status, err := fetch[rollout.AppStatus](f.apiURL + "/v1/apps/shop?version=" + version)
		if err != nil {
			return err
		}
		hosts := status.Versions[0].Locations[0].Hosts
		i := slices.IndexFunc(hosts, func(h rollout.HostStatus) bool { return h.State == state })
		if i >= 0 {
			found = hosts[i]
		}
		return expect(i >= 0, "no host of %s is %s: %+v; %s", version, state, hosts, status.Versions[0].Message)
	})
	return found
}

// allRun demands that each host answers as a version, and that status and the router's clients agree.
func (f *rack) allRun(version string, load *testenv.Load) {
	f.t.Helper()
	for _, host := range f.hosts {
		if err := shows(testenv.Sample("http://"+host, 1), version, 100); err != nil {
			f.t.Errorf("%s: %v", host, err)
		}
	}
	var listed []string
	for _, host := range f.await("shop", version, rollout.PhaseCompleted, "").Locations[0].Hosts {
		listed = append(listed, host.Address+" "+string(host.State))
	}
	for _, host := range f.hosts {
		if !slices.Contains(listed, host+" Serving") || len(listed) != len(f.hosts) {
			f.t.Errorf("status lists %v, and the hosts are %v", listed, f.hosts)
		}
	}
	clientsSee(f.t, "at rest", f.front, load, split{version: 100})
}

// holdRequests sends a request that does not end to each host, and returns what gives their answers once they are released.
func (f *rack) holdRequests() (release func() testenv.Answers) {
	answers := make(chan testenv.Answer, len(f.hosts))
	for i := range f.hosts {
		go func() { answers <- testenv.Sample(f.front+"/hold", 1)[0] }()
		testenv.Eventually(f.t, func() error {
			return expect(len(testenv.Must(filepath.Glob(filepath.Join(f.dir, "*.held")))) > i, "request %d has not reached a host of its own", i+1)
		})
	}
	return func() (all testenv.Answers) {
		f.signalHosts(syscall.SIGUSR1)
		for range f.hosts {
			all = append(all, <-answers)
		}
		return all
	}
}

const quickHealth = "{name: health, http: {path: /healthz}, interval: 200ms}"

func TestFourProcessesAreReleasedInPlaceAndABadReleaseIsUndone(t *testing.T) {
	t.Parallel()
	for _, kind := range hostRouters {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			f := newRack(t, runningSystem(t), kind)
			endRequests := f.holdRequests()
			load := testenv.StartLoad(t, f.front, 100)

			v2 := f.release("v2", "", "checks: ["+quickHealth+"]\nstrategy: {steps: [{traffic: 10, approval: true}, {traffic: 50, approval: true}]}")
			f.run("plan", "-f", f.file(v2)).exits(0, f.hosts[3], "1 of 4 hosts, so 25%", "2 of 4 hosts, so 50%")
			f.submit(v2)
			f.awaitHost("v2", rollout.HostDraining)
			load.Await(t, 150)
			if deploys := f.deploys(); len(deploys) > 0 {
				t.Fatalf("deployed while a request was in flight: %v", deploys)
			}
			noneFailed(t, "long requests", endRequests())
			mentions(t, f.await("shop", "v2", rollout.PhasePaused, "AwaitingApproval").Message, "has passed at 25%")
			clientsSee(t, "step 1", f.front, load, split{"v1": 75, "v2": 25})

			// A host is replaced in mid-step, and the release goes on to its successor.
			gone, successor := f.hosts[3], f.newHost("v1")
			f.run("endpoints", "shop", "--version", "v1", "--location", "eu-1", "--add", successor, "--remove", gone, "--wait").exits(0, "v1 has 3 hosts")
			f.first[gone].Kill()
			clientsSee(t, "step 1, with a new host", f.front, load, split{"v1": 75, "v2": 25})
			f.hosts[3] = successor

			f.run("approve", "shop").exits(0)
			f.awaitEvent(rollout.EventRolloutPaused, "v2", 2)
			clientsSee(t, "step 2", f.front, load, split{"v1": 50, "v2": 50})
			f.run("approve", "shop").exits(0)
			if done := f.await("shop", "v2", rollout.PhaseCompleted, ""); done.Number != 2 || len(f.deploys()) != 4 {
				t.Errorf("v2 completed as run %d, after the deploys %v", done.Number, f.deploys())
			}
			f.allRun("v2", load)
			noneFailed(t, "the good release", load.Stop())

			// This one passes its health check, and fails customers. Only the router's counts show that.
			load = testenv.StartLoad(t, f.front, 100)
			f.apply(f.release("v3", "fail-every: 3", "checks: ["+quickHealth+", {name: errors, compare: {router: {}}, interval: 500ms}]\nstrategy: {steps: [{traffic: 50, hold: 1h}]}")).exits(3, "errors")
			f.allRun("v2", load)
			noneFailed(t, "beside the bad release's own errors", slices.DeleteFunc(load.Stop(), func(a testenv.Answer) bool { return a.Version == "v3" }))
		})
	}
}

func TestAWorkerAndTheAgentAreKilledInMidDeploy(t *testing.T) {
	t.Parallel()
	for _, kind := range hostRouters {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			sys := newSystem(t)
			sys.serve("scheduler")
			worker, _ := sys.serve("worker")
			f := newRack(t, sys, kind)
			load, stall := testenv.StartLoad(t, f.front, 100), filepath.Join(f.dir, "stall")
			deployBegins := func(n int) {
				testenv.Eventually(t, func() error {
					return expect(len(f.deploys()) == n && f.awaitHost("v2", rollout.HostDeploying).Output != "", "the deploys are %v", f.deploys())
				})
			}

			testenv.Check(t, os.WriteFile(stall, nil, 0o600))
			f.submit(f.release("v2", "", "checks: ["+quickHealth+"]\nstrategy: {steps: [{traffic: 25, approval: true}]}"))
			deployBegins(1)
			worker.Kill()
			sys.serve("worker")
			testenv.Check(t, os.Remove(stall))
			f.await("shop", "v2", rollout.PhasePaused, "AwaitingApproval")
			if deploys := f.deploys(); len(deploys) != 1 {
				t.Fatalf("one order ran as %v", deploys)
			}

			testenv.Check(t, os.WriteFile(stall, nil, 0o600))
			f.run("approve", "shop").exits(0)
			deployBegins(2)
			f.agent.Kill()
			f.start(f.agentArgs...)
			f.await("shop", "v2", rollout.PhaseBlocked, "DeployFailed")
			out := f.awaitHost("v2", rollout.HostFailed)
			f.run("status", "shop").exits(0, out.Address+" is out", "| stopping the old process", "interrupted")
			if kind == "HAProxy" {
				sys.onPageOfShop(t, "hosts", func(b *browser) {
					b.sees(cardOf("Hosts"), "v2 Failed", out.Address+" is out", "v2 Serving 1 host", "v1 Serving 2 hosts", "stopping the old process")
					b.sees(cardOf("Waves of v2"), "v2: 1 host", "v1: 2 hosts")
				})
			}
			clientsSee(t, "with a host out", f.front, load, split{"v1": 66.67, "v2": 33.33})

			testenv.Check(t, os.Remove(stall))
			f.run("jobs", "replay", "--app", "shop").exits(0)
			f.await("shop", "v2", rollout.PhaseCompleted, "")
			if deploys := f.deploys(); len(deploys) != 5 || deploys[1] != deploys[2] {
				t.Errorf("the deploys were %v, and only the interrupted one should be there twice", deploys)
			}
			f.allRun("v2", load)
			noneFailed(t, kind, load.Stop())
		})
	}
}

func TestAHostOfEachVersionIsReplacedInMidStep(t *testing.T) {
	t.Parallel()
	for _, kind := range hostRouters {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			sys, agent := runningSystem(t), testenv.FreeAddress(t)
			old := map[string]*testenv.Backend{"v1": testenv.StartBackend(t, "v1"), "v2": testenv.StartBackend(t, "v2")}
			front, router, flags := frontFor(t, kind, agent, []string{old["v1"].Address})
			if flags != nil {
				sys.start(append([]string{"agent", "--listen", agent}, flags...)...)
			}
			release := releases{t, old}
			sys.apply("{kind: Location, name: eu-1, router: {"+router+"}}", release.of("shop", "v1", "eu-1", "")).exits(0)
			load := testenv.StartLoad(t, front, 100)
			sys.submit(release.of("shop", "v2", "eu-1", "checks: ["+quickHealth+"]\n"+holdAtForty))
			held := sys.await("shop", "v2", rollout.PhaseProgressing, "Holding")

			for version, gone := range old {
				next := testenv.NewBackend(t, version)
				change := sys.start("endpoints", "shop", "--version", version, "--location", "eu-1", "--add", next.Address, "--remove", gone.Address, "--wait")
				testenv.Eventually(t, func() error {
					status := sys.run("status", "shop").stdout
					return expect(strings.Contains(status, "to pass on "+next.Address+": "), "status is:\n%s", status)
				})
				next.Start(t)
				if code := change.Wait(t, testenv.Patience); code != 0 {
					t.Fatalf("exit code %d:\n%s", code, change.Output())
				}
				gone.Stop()
				clientsSee(t, "with a new host of "+version, front, load, split{"v1": 60, "v2": 40})
			}
			if now := sys.await("shop", "v2", rollout.PhaseProgressing, "Holding"); now.Number != held.Number || now.Message != held.Message {
				t.Errorf("the rollout was %+v, and is now %+v", held, now)
			}
			sys.run("abort", "shop").exits(0)
			sys.await("shop", "v2", rollout.PhaseRolledBack, "")
			clientsSee(t, "after the abort", front, load, split{"v1": 100})
			noneFailed(t, kind, load.Stop())
		})
	}
}
