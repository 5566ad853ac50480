package integration

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

const alertRules = "../deploy/alerts.yaml"

// uncompressed spares the server a compressor, whose megabyte would come and go in the heap that the page reports.
var uncompressed = &http.Client{Transport: &http.Transport{DisableCompression: true}}

func getPage(t testing.TB, url string) (status int, body string) {
	t.Helper()
	response, err := uncompressed.Get(url)
	testenv.Check(t, err)
	defer response.Body.Close()
	return response.StatusCode, string(testenv.Must(io.ReadAll(response.Body)))
}

// awaitSamples waits until one scrape has all of some lines, such as "tidegate_leader 1".
func awaitSamples(t *testing.T, url string, samples ...string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		_, page := getPage(t, url+"/metrics")
		for _, sample := range samples {
			if !strings.Contains(page, "\n"+sample+"\n") {
				return expect(false, "%s is missing from:\n%s", sample, page)
			}
		}
		return nil
	})
}

func awaitAbove(t *testing.T, url, series string, bound float64) {
	t.Helper()
	testenv.Eventually(t, func() error {
		_, page := getPage(t, url+"/metrics")
		_, rest, _ := strings.Cut(page, "\n"+series+" ")
		text, _, _ := strings.Cut(rest, "\n")
		value, err := strconv.ParseFloat(text, 64)
		return expect(err == nil && value > bound, "%s is %q, want over %v", series, text, bound)
	})
}

func TestMetricsFollowARolloutThroughAChangeOfLeader(t *testing.T) {
	t.Parallel()
	sys, router, release := newSystem(t), newHookRouter(t, "eu-1"), newReleases(t)
	first, firstURL := sys.serve("scheduler", twoQuickRetries...)
	sys.submit(router.location(), release.of("shop", "v1", "eu-1", ""))
	awaitSamples(t, firstURL, "tidegate_leader 1", `tidegate_workers{pool="default"} 0`, `tidegate_locations{pool="default"} 1`,
		`tidegate_rollouts{phase="Progressing"} 1`)
	awaitAbove(t, firstURL, `tidegate_queue_depth{lane="probe",pool="default"}`, 0)
	awaitAbove(t, firstURL, `tidegate_queue_age_seconds{lane="probe",pool="default"}`, 0.5)

	_, workerURL := sys.serve("worker")
	sys.await("shop", "v1", rollout.PhaseCompleted, "")
	router.refusal.Store(503)
	sys.apply(release.of("shop", "v2", "eu-1", twoSteps)).exits(5)
	blocked := []string{"tidegate_leader 1", "tidegate_dead_jobs 1", `tidegate_rollouts{phase="Blocked"} 1`, `tidegate_rollouts{phase="Progressing"} 0`,
		`tidegate_workers{pool="default"} 1`, `tidegate_queue_depth{lane="probe",pool="default"} 0`}
	awaitSamples(t, firstURL, append(blocked, "tidegate_job_retries_total 3", `tidegate_events_total{type="job.dead"} 1`)...)
	awaitSamples(t, workerURL, `tidegate_job_attempts_total{kind="route",outcome="retry"} 3`)
	awaitAbove(t, workerURL, `tidegate_job_duration_seconds_count{kind="route"}`, 3)

	// The next leader has no cause to load the blocked app, and counts it all the same.
	_, secondURL := sys.serve("scheduler")
	first.Signal(syscall.SIGSTOP)
	awaitSamples(t, secondURL, blocked...)
	first.Signal(syscall.SIGCONT)
	awaitOutput(t, first, "lost the lease")
	if _, page := getPage(t, firstURL+"/metrics"); !strings.Contains(page, "\ntidegate_leader 0\n") || strings.Contains(page, "tidegate_rollouts") {
		t.Errorf("a deposed leader serves:\n%s", page)
	}
	if strings.Contains(first.Output(), "handed over") {
		t.Errorf("a deposed leader logs:\n%s", first.Output())
	}

	router.refusal.Store(0)
	sys.run("jobs", "replay", "--all").exits(0)
	sys.await("shop", "v2", rollout.PhaseCompleted, "")
	awaitSamples(t, secondURL, "tidegate_dead_jobs 0", `tidegate_rollouts{phase="Blocked"} 0`, `tidegate_rollouts{phase="Progressing"} 0`)
}

func TestEveryRoleIsReadyOnlyWithBothServers(t *testing.T) {
	t.Parallel()
	sys := newSystem(t)
	_, scheduler := sys.serve("scheduler")
	_, worker := sys.serve("worker")
	allAnswer := func(want int, samples ...string) {
		t.Helper()
		for _, url := range []string{sys.apiURL, scheduler, worker} {
			testenv.Eventually(t, func() error {
				status, body := getPage(t, url+"/readyz")
				return expect(status == want, "%s/readyz answers %d, want %d: %s", url, status, want, body)
			})
			awaitSamples(t, url, samples...)
			if status, _ := getPage(t, url+"/healthz"); status != http.StatusOK {
				t.Errorf("%s/healthz answers %d", url, status)
			}
		}
	}
	sys.redis.Kill()
	allAnswer(http.StatusServiceUnavailable, `tidegate_server_up{server="redis"} 0`, `tidegate_server_up{server="nats"} 1`)
	sys.redis.Restart(t)
	allAnswer(http.StatusOK)
	sys.nats.Kill()
	allAnswer(http.StatusServiceUnavailable, `tidegate_server_up{server="redis"} 1`, `tidegate_server_up{server="nats"} 0`)
	sys.nats.Restart(t)
	allAnswer(http.StatusOK)
}

func TestTheAlertRulesPassPromtool(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"check", "rules", alertRules}, {"test", "rules", "testdata/alert-cases.yaml"}} {
		if output, err := exec.Command(testenv.Program(t, "promtool"), args...).CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args[0], err, output)
		}
	}
}

func TestAlertsAndManualNameOnlyMetricsThatAreServed(t *testing.T) {
	t.Parallel()
	sys := standalone(t, append([]string{"dev"}, notifying(t, newInbox(t).webhook("ops", ""))...)...)
	hookedShop(sys)
	text := string(testenv.Must(os.ReadFile(alertRules))) + string(testenv.Must(os.ReadFile("../docs/monitoring.md")))
	selectors := regexp.MustCompile(`(tidegate_\w+)(?:\{(\w+="\w+")\})?`).FindAllStringSubmatch(text, -1)
	if len(selectors) == 0 {
		t.Fatal("no metric is named")
	}
	for _, selector := range selectors {
		series := regexp.MustCompile(`(?m)^` + selector[1] + `(_count)?[{ ].*` + selector[2])
		testenv.Eventually(t, func() error {
			_, page := getPage(t, sys.apiURL+"/metrics")
			return expect(series.MatchString(page), "%s is not served", selector[0])
		})
	}
}
