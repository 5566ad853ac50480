package decide_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/document"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/internal/traffic"
	"github.com/tidegate/tidegate/internal/validate"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler/internal/decide"
	"github.com/tidegate/tidegate/scheduler/internal/decide/requests"
)

// many writes n items, each with its number in place of every #.
func many(n int, item string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "#", strconv.Itoa(i))
	}
	return strings.Join(items, ", ")
}

// bigFleet decides for one app in 1,000 locations, of which no worker ever reports.
type bigFleet struct {
	t     testing.TB
	app   *model.App
	facts core.Facts
}

func newBigFleet(t testing.TB) bigFleet {
	f := bigFleet{t, model.NewApp("shop"), core.Facts{Locations: map[string]rollout.Location{}}}
	hook := &rollout.Webhook{URL: "http://hook.test"}
	for _, name := range append(strings.Split(many(2000, "l#"), ", "), "edge") {
		f.facts.Locations[name] = rollout.Location{
			Name: name, Region: strings.Repeat("r", 40), Router: rollout.Router{Webhook: hook, Settle: new(rollout.Duration(0))},
			Workloads: &rollout.Workloads{Webhook: hook}, Kubernetes: &rollout.Kubernetes{},
			Prometheus: &rollout.Prometheus{URL: "http://metrics." + name + ".test"},
		}
	}
	f.facts.Fleet = validate.FleetOf(f.facts.Locations)
	return f
}

// divide puts the first locations into environments e0, e1 and so on.
func (f *bigFleet) divide(environments, locationsEach int) {
	f.facts.Environments = map[string]rollout.Environment{}
	for i, locations := range slices.Collect(slices.Chunk(strings.Split(many(environments*locationsEach, "l#"), ", "), locationsEach)) {
		name := fmt.Sprint("e", i)
		f.facts.Environments[name] = rollout.Environment{Name: name, Locations: locations}
	}
	f.facts.Homes = model.HomesOf(f.facts.Environments)
}

func (f bigFleet) parse(text string) rollout.Document {
	f.t.Helper()
	envelope, problems := document.Request([]byte(text))
	if problems != nil {
		f.t.Fatal(problems)
	}
	return envelope.Document
}

func (f bigFleet) send(text string) (rollout.EventData, model.Change) {
	f.t.Helper()
	change, err := decide.Decide(f.app, f.facts, decide.Inputs{Requests: []requests.Request{{Document: f.parse(text)}}}, time.Unix(1e9, 0))
	if err != nil {
		f.t.Fatal(err)
	}
	return change.Events[0].Data, change
}

const oneRoute = "routes: [{endpoints: ['app.${location}.test:80']}]"

func rolloutIn(locations int, version, rest string) string {
	if !strings.Contains(rest, "routes:") {
		rest += ", " + oneRoute
	}
	return fmt.Sprintf("{kind: Rollout, app: shop, version: %s, locations: [%s], %s}", version, many(locations, "l#"), rest)
}

func manifestsOf(kilobytes int) string {
	return "workload: {namespace: shop, manifests: [{apiVersion: apps/v1, kind: Deployment, metadata: {name: shop}, spec: " + strings.Repeat("x", kilobytes<<10) + "}]}"
}

func TestARolloutIsRefusedForWhateverMakesItExpand(t *testing.T) {
	long, ca := strings.Repeat("x", 2000), strconv.Quote(strings.Repeat(string(testenv.Must(os.ReadFile(testenv.NewCertificate(t).Cert))), 80))
	for name, c := range map[string]struct{ rest, field string }{
		"checks":                 {checksOf(50, "tcp: {}"), "checks"},
		"variables in headers":   {checksOf(5, "http: {headers: {"+many(4, "H#: '${app}"+long+"'")+"}}"), "checks"},
		"queries":                {"checks: [" + many(5, "{name: c#, compare: {requests: 'a${version}"+long+"', bad: 'b${version}"+long+"'}}") + "]", "checks"},
		"a check's CA":           {"checks: [{name: c, http: {tls: {ca: " + ca + "}}}]", "checks"},
		"endpoints":              {endpointsOf(50), "routes"},
		"escapes":                {checksOf(3, "http: {body: '${app}"+strings.Repeat("<", 2000)+"'}"), "checks"},
		"a route's CA":           {"routes: [{endpoints: ['a:1'], url: 'https://a.test', versionHeader: V, tls: {ca: " + ca + "}}]", "routes"},
		"variables in endpoints": {"routes: [{endpoints: [" + many(40, "'h#.${region}.${region}.test:80'") + "]}]", "routes"},
		"a batch":                {endpointsOf(8) + ", workload: {inPlace: {batch: 8}}", "workload"},
		"parameters":             {"workload: {webhook: {replicas: 1, parameters: {" + many(8, "p#: "+long) + "}}}", "workload"},
		"matches in every wave":  {"strategy: {waves: [" + many(1000, "[l#]") + "], steps: [" + many(20, "{traffic: #, match: {header: {X: "+long[:128]+"}}}") + "]}", "strategy"},
	} {
		f := newBigFleet(t)
		answer, change := f.send(rolloutIn(1000, "v1", c.rest))
		if answer.Reason != "TooLarge" || answer.Problems[0].Field != c.field || len(change.Sites) > 0 {
			t.Errorf("%s: answered %s: %.300s", name, answer.Reason, answer.Message)
		}
	}
	placed := fmt.Sprintf("{kind: Rollout, app: shop, version: v1, placement: {regions: [{name: %s, count: 1000}]}, %s}", strings.Repeat("r", 40), endpointsOf(50))
	if answer, _ := newBigFleet(t).send(placed); answer.Reason != "TooLarge" {
		t.Errorf("a placement was answered %s", answer.Message)
	}
}

func TestTheLargestRolloutsAreAcceptedAndWriteNoMoreThanIsEstimated(t *testing.T) {
	texts := map[string]string{
		"a wave for each": rolloutIn(1000, "v1", "strategy: {waves: ["+many(1000, "[l#]")+"], ramp: {increment: 10, interval: 1m}}"),
		"a chart":         rolloutIn(1000, "v1", "workload: {namespace: shop, helm: {chart: /shop, values: {"+many(1000, "key#: 'value in ${region}'")+"}}}"),
	}
	for _, c := range largest() {
		texts[c.name] = c.at("v1")
	}
	for name, text := range texts {
		f := newBigFleet(t)
		answer, change := f.send(text)
		if answer.Reason != "Submitted" {
			t.Fatalf("%s: %s", name, answer.Message)
		}
		records, jobs := sizeOf(f.app.Sites), sizeOf(change.Issued)
		if estimate := validate.SizeOf(*f.parse(text).Rollout, f.facts.Locations, false).Records(); records > estimate || jobs > 2<<20 {
			t.Errorf("%s: %d bytes of records are written, where %d are estimated, and %d of jobs", name, records, estimate, jobs)
		}
		if weight := change.Weight(); weight < (records+jobs)/2 || weight > 6*(records+jobs) {
			t.Errorf("%s: %d bytes are written, and the change weighs %d", name, records+jobs, weight)
		}
	}
}

// allJobs submits a rollout, and decides again for as long as that is due at once. It returns the jobs made whole, and how many bytes they and their shared parts took.
func (f bigFleet) allJobs(text string) (jobs []model.Job, stored int) {
	answer, change := f.send(text)
	if answer.Reason != "Submitted" {
		f.t.Fatal(answer.Message)
	}
	var shared model.Shared
	for now := time.Unix(1e9, 0); ; change = testenv.Must(decide.Decide(f.app, f.facts, decide.Inputs{}, now)) {
		for _, part := range change.Shared {
			stored += len(part)
			testenv.Check(f.t, json.Unmarshal(part, &shared))
		}
		for _, issued := range change.Issued {
			var job model.Job
			stored += sizeOf(issued)
			testenv.Check(f.t, json.Unmarshal(testenv.Must(json.Marshal(issued)), &job))
			if job.Packed != nil {
				testenv.Check(f.t, plan.Unpack(&job, &shared, f.facts.Locations[job.Ticket.Location]))
			}
			job.Ticket.Attempt = 0
			jobs = append(jobs, job)
		}
		if change.WakeAt.IsZero() || change.WakeAt.Sub(now) > time.Millisecond {
			slices.SortFunc(jobs, func(a, b model.Job) int { return strings.Compare(a.Ticket.Location, b.Ticket.Location) })
			return jobs, stored
		}
		now = change.WakeAt
	}
}

func TestPackedJobsAreSmallAndUnpackToWhatAnOldWorkerIsGiven(t *testing.T) {
	const locations = 100
	long := "'${app} ${version} ${slug} ${location} ${region} " + strings.Repeat("x", 1900) + "'"
	for name, rest := range map[string]string{
		"checks": "routes: [{name: a, endpoints: [" + many(50, "'a#.${location}:1'") + "]}, {name: b, endpoints: ['b:1']}, {name: c, endpoints: ['c:1']}], checks: [" +
			many(20, "{name: c#, http: {body: "+long+"}}") + ", {name: '${app}', route: b, grpc: {service: '${location}', tls: {serverName: '${region}.test'}}}]",
		"manifests": "workload: {namespace: shop, manifests: [{apiVersion: apps/v1, kind: Deployment, metadata: {name: shop}, spec: [" + many(20, long) + "]}]}",
		"a chart":   "workload: {namespace: shop, helm: {chart: '/${region}', values: {" + many(20, "v#: "+long) + "}}, at: {l7: {replicas: 3, values: {a: '${location}'}}}}",
	} {
		current, outdated := newBigFleet(t), newBigFleet(t)
		outdated.facts.Outdated = map[string]bool{"default": true}
		packed, small := current.allJobs(rolloutIn(locations, "V1.2", rest))
		whole, large := outdated.allJobs(rolloutIn(locations, "V1.2", rest))
		if len(packed) != locations || !model.SameJSON(packed, whole) {
			t.Errorf("%s: %d packed jobs differ from the %d whole ones", name, len(packed), len(whole))
		}
		if small > large/10 {
			t.Errorf("%s: the jobs take %d bytes packed, and %d whole", name, small, large)
		}
	}
}

func TestCopiesForOldWorkersAreLimited(t *testing.T) {
	f := newBigFleet(t)
	f.facts.Outdated = map[string]bool{"default": true}
	if answer, _ := f.send(rolloutIn(1000, "v1", manifestsOf(100))); answer.Reason != "TooLarge" || !strings.Contains(answer.Message, "first release") {
		t.Errorf("answered %s: %s", answer.Reason, answer.Message)
	}
}

func TestAnAppsVersionsAreLimitedTogether(t *testing.T) {
	f := newBigFleet(t)
	for i, want := range []string{"Submitted", "Submitted", "Submitted", "TooLarge"} {
		if answer, _ := f.send(rolloutIn(80, fmt.Sprint("v", i), endpointsOf(256)+", strategy: {overlap: cascade}, "+checksOf(40, "tcp: {}"))); answer.Reason != want {
			t.Errorf("%s was answered %s, want %s: %s", answer.Version, answer.Reason, want, answer.Message)
		}
	}
}

func TestAnAppsEnvironmentsAreLimitedTogether(t *testing.T) {
	f, heavy := newBigFleet(t), endpointsOf(256)+", "+checksOf(40, "tcp: {}")
	f.divide(2, 80)
	for _, c := range []struct{ text, reason string }{
		{"{kind: App, app: shop, environments: [e0, e1], " + oneRoute + ", " + manifestsOf(300) + "}", "InvalidDocument"},
		{"{kind: App, app: shop, environments: [e0, e1], " + heavy + "}", "AppAdded"},
		{"{kind: Ship, app: shop, version: v1}", "TooLarge"},
		{"{kind: Ship, app: shop, version: v1, to: e0}", "Submitted"},
		{"{kind: Rollout, app: shop, version: v1, locations: [" + strings.TrimPrefix(many(160, "l#"), many(80, "l#")+", ") + "], " + heavy + "}", "TooLarge"},
		{"{kind: Rollout, app: shop, version: v1, locations: [l80], " + heavy + "}", "Submitted"},
		{"{kind: Ship, app: shop, version: v2, to: e0}", "Submitted"},
	} {
		if answer, _ := f.send(c.text); answer.Reason != c.reason {
			t.Errorf("%.60s was answered %s, want %s: %s", c.text, answer.Reason, c.reason, answer.Message)
		}
	}
}

func TestFewerFinishedRunsAreKeptIfTheyAreLarge(t *testing.T) {
	f := newBigFleet(t)
	for i := range 14 {
		f.send(rolloutIn(1, fmt.Sprint("v", i), manifestsOf(480)))
		f.send("{kind: Command, app: shop, action: abort}")
	}
	if kept := len(f.app.Specs); kept != 8 || len(f.app.Forgotten) != 6 {
		t.Errorf("%d are kept, and these are forgotten: %v", kept, f.app.Forgotten)
	}
}

func TestAVersionStoredUnderNoLimitCanBeAbortedRepeatedAndGoneBackTo(t *testing.T) {
	f, huge := newBigFleet(t), checksOf(50, "http: {headers: {"+many(4, "H#: '${app}"+strings.Repeat("x", 2000)+"'")+"}}")
	f.send(rolloutIn(200, "v1", checksOf(1, "tcp: {}")))
	f.app.Specs[1].Rollout = plan.WithDefaults(*f.parse(rolloutIn(200, "v1", huge)).Rollout)
	complete := func() {
		v := f.app.Versions[len(f.app.Versions)-1]
		v.Stage, v.Standing.Phase = model.StageEnded, rollout.PhaseCompleted
		for _, site := range f.app.Sites {
			m := site.Member(v.Number)
			m.Completed, m.Routed, m.Served, m.Target, m.Confirmed = true, true, true, traffic.All, traffic.All
		}
	}
	for _, c := range []struct {
		text, reason string
		completes    bool
	}{
		{rolloutIn(200, "v1", huge), "Unchanged", false},
		{rolloutIn(200, "v9", huge), "TooLarge", false},
		{"{kind: Command, app: shop, action: abort}", "Aborted", false},
		{"{kind: Command, app: shop, action: retry}", "Submitted", true},
		{rolloutIn(200, "v2", "routes: [{endpoints: ['v2.test:80']}]"), "Submitted", true},
		{"{kind: Command, app: shop, action: rollback}", "RollingBack", true},
		{rolloutIn(200, "v3", "routes: [{endpoints: ['v3.test:80']}]"), "Submitted", false},
		{rolloutIn(200, "v1", huge+", force: true"), "Submitted", false},
	} {
		if answer, _ := f.send(c.text); answer.Reason != c.reason {
			t.Fatalf("%.60s was answered %s, want %s: %s", c.text, answer.Reason, c.reason, answer.Message)
		}
		if c.completes {
			complete()
		}
	}
}

func sizeOf[T any](value T) int { return len(testenv.Must(json.Marshal(value))) }
