package validate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/metric/sources"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/rollout"
)

// A step or an abort writes an app's record in each of its locations anew, and a leader reads it whole. All other apps wait
// for that, so what a document expands to is limited, and not only its own size. BenchmarkLargest shows what the limits cost.
const (
	maxRecords = 4 << 20
	// maxLineRecords is for all of an app's versions that are in an environment at once.
	maxLineRecords = 3 * maxRecords
	// maxSpread is for one version in each of an app's environments.
	maxSpread = 6 << 20
	// maxJobs is higher, since a decision issues only some of them.
	maxJobs = 32 << 20
)

// Tidegate's own overhead for each part of a rollout, in bytes, and how many copies of a part it stores.
const (
	perLocation = 768
	perRoute    = 384
	perWorkload = 384
	// perCheck is for a check's evidence. The next three are added for a comparison, a percentile's histograms and a named source.
	perCheck                                 = 192
	perComparison, perPercentile, perReading = 512, 1536, 384
	// perPreset is for the queries that a preset writes.
	perPreset = 1024
	// perHost is for one that is being deployed in place.
	perHost = 384
	// routeCopies is how often endpoints are stored: in the member, in the wanted routes and in the claims on addresses, some of them twice.
	routeCopies = 6
)

// Size estimates what a rollout takes up in all its locations together, in bytes for each of the document's fields.
type Size struct {
	// records stays for as long as the version is in its locations. jobs is what its jobs hold beside its shared part.
	records, jobs map[string]int
	locations     int
}

// SizeOf estimates a valid rollout's size. It reads each text once, as it is in the location with the longest names, so its time
// does not depend on the result. With copied, each job has the checks and the workload itself, as workers of the first release need.
func SizeOf(r rollout.Rollout, locations map[string]rollout.Location, copied bool) Size {
	e := sizer{Size: Size{records: map[string]int{}, jobs: map[string]int{}, locations: len(r.Locations)}, spec: plan.WithDefaults(r), copied: copied}
	e.scope.App, e.scope.Version = r.App, r.Version
	candidates := r.Locations
	if r.Placement != nil {
		candidates = slices.Collect(maps.Keys(locations))
		for _, region := range e.spec.Placement.Regions {
			e.locations += *region.Count
		}
	}
	for _, name := range candidates {
		e.scope.Location, e.scope.Region = longer(e.scope.Location, name), longer(e.scope.Region, locations[name].Region)
	}
	e.add("locations", e.locations*perLocation, 0)
	e.routes()
	e.checks()
	e.workload()
	e.strategy()
	return e.Size
}

func longer(a, b string) string {
	if len(b) > len(a) {
		return b
	}
	return a
}

type sizer struct {
	Size
	spec   rollout.Rollout
	scope  scope
	copied bool
}

func (e *sizer) add(field string, records, jobs int) {
	e.records[field], e.jobs[field] = e.records[field]+records, e.jobs[field]+jobs
}

func encode[T any](part T) []byte {
	encoded, _ := json.Marshal(part) // The whole document was encoded when it was read.
	return encoded
}

// size is the length of a part of a document as it is stored, with its variables expanded.
func (s scope) size(part any) int {
	encoded := encode(part)
	if bytes.Contains(encoded, []byte("${")) {
		encoded = s.ExpandObject(encoded)
	}
	return len(encoded)
}

func (e *sizer) routes() {
	for _, route := range e.spec.Routes {
		// Each override takes the place of the shared endpoints, unless a placement may pass its location over.
		sharing, addresses, rest := e.locations, 0, 0
		for _, override := range route.At {
			if len(override.Endpoints) > 0 && e.spec.Placement == nil {
				sharing--
			}
			addresses += e.scope.size(override.Endpoints) + len(override.Service)
			override.Endpoints = nil
			rest += e.scope.size(override)
		}
		addresses += max(0, sharing) * e.scope.size(route.Endpoints)
		if route.Service != "" {
			addresses += e.locations * (e.scope.size(route.Service) + problem.MaxName) // It is stored with its namespace.
		}
		copies := routeCopies
		if route.Global != "" {
			copies *= 2
		}
		for _, c := range e.spec.Checks {
			if c.Route == route.Name && e.copied {
				e.add("checks", 0, addresses)
			}
		}
		// The wanted routes, which are stored twice, say how to ask after a version's health and its name.
		if health := plan.Health(e.spec, route, rollout.Location{Name: e.scope.Location, Region: e.scope.Region}); health != nil {
			e.add("checks", 2*e.locations*e.scope.size(health.Get), 0)
		}
		route.Endpoints, route.At = nil, nil
		rest += e.locations * e.scope.size(route)
		// Three jobs name the endpoints: the built-in check, the check before a rollback, and the workload's order.
		e.add("routes", e.locations*perRoute+copies*addresses+2*rest, 3*addresses+rest)
	}
}

func (e *sizer) checks() {
	older := e.scope
	older.Version = strings.Repeat("v", problem.MaxName)
	for _, c := range e.spec.Checks {
		size, evidence := e.scope.size(c), perCheck+len(c.Name)
		if sources.Named(c) {
			evidence += perReading
		}
		// Without variables, a worker's jobs all use one copy too.
		if plan.CanShare(c) && !e.copied && !bytes.Contains(encode(c), []byte("${")) {
			size = 0
		}
		if c.Compare != nil {
			evidence += perComparison
			size += older.size(c.Compare) // Its queries are asked of the older version too.
			if c.Compare.Preset+c.Compare.Histogram != "" {
				size += 2*size + perPreset // Up to two queries are written from it for each.
			}
			if c.Compare.Percentile != 0 {
				evidence += perPercentile
			}
		}
		e.add("checks", e.locations*evidence, e.locations*(evidence+size))
	}
}

func (e *sizer) workload() {
	w := e.spec.Workload
	if w == nil {
		return
	}
	overrides := e.scope.size(w.At)
	w.At = nil
	size := e.locations*e.scope.size(w) + overrides
	switch {
	case w.Webhook != nil:
		e.add("workload", e.locations*perWorkload+size, size)
	case w.InPlace != nil: // Each host of a batch has its own order, and its own evidence.
		batch := plan.Batch(e.spec)
		if listed := e.mostEndpoints(); listed > 0 {
			batch = min(batch, listed)
		}
		e.add("workload", e.locations*batch*(perHost+perCheck*len(e.spec.Checks)), batch*size)
	case e.copied:
		e.add("workload", e.locations*perWorkload, size)
	default:
		e.add("workload", e.locations*perWorkload, overrides)
	}
}

// mostEndpoints is the most that the first route lists for any location.
func (e *sizer) mostEndpoints() int {
	most := len(e.spec.Routes[0].Endpoints)
	for _, override := range e.spec.Routes[0].At {
		most = max(most, len(override.Endpoints))
	}
	return most
}

func (e *sizer) strategy() {
	s := e.spec.Strategy
	waves := cmp.Or(len(s.Waves), plan.MaxAutomaticWaves)
	steps, _ := plan.WaveShape(s, waves)
	longest, all := 0, 0
	for _, step := range steps {
		if !step.Match.IsZero() {
			size := e.scope.size(step.Match)
			longest, all = max(longest, size), all+size
		}
	}
	// A member stores the wanted match and the applied one, and each wanted route stores those of all steps twice.
	e.add("strategy", e.locations*(2*longest+2*all*len(e.spec.Routes))+waves*e.scope.size(steps), 0)
}

// smallerRecords and smallerJobs say how to shrink each field that can be the largest.
var (
	smallerRecords = map[string]string{
		"checks":   "each location keeps every check's evidence, and a health check's path and tls: use fewer checks",
		"routes":   "each location keeps every route, with its endpoints and tls: use fewer of them, or a name that resolves to many endpoints",
		"workload": "each location keeps its parameters, and each host of a batch: use fewer or shorter parameters, or a smaller batch",
		"strategy": "each wave has every step, and each route every match: use fewer waves or steps, or a shorter match",
	}
	smallerJobs = map[string]string{
		"checks":   "each location gets its own copy of a comparison, or of a check with a variable, and a worker of the first release of every check: use fewer or shorter checks",
		"routes":   smallerRecords["routes"],
		"workload": "each location gets its own parameters, and a worker of the first release its own manifests and values: shorten them",
	}
)

func sum(byField map[string]int) (total int) {
	for _, size := range byField {
		total += size
	}
	return total
}

// Records is the size of the rollout's part of its app's record.
func (e Size) Records() int { return sum(e.records) }

// Problems refuses a rollout that is too large by itself, or beside the Records of its app's other versions in its environment.
func (e Size) Problems(others int) []rollout.Problem {
	switch {
	case e.Records() > maxRecords:
		return e.blame("state", e.records, maxRecords, smallerRecords)
	case sum(e.jobs) > maxJobs:
		return e.blame("jobs", e.jobs, maxJobs, smallerJobs)
	case e.Records()+others > maxLineRecords:
		return []rollout.Problem{{Field: "version", Message: fmt.Sprintf(
			"the rollout expands to about %s of state, the app's other versions in its locations to %s, and the limit for all is %s; "+
				"abort one that is unfinished, or wait until one has ended or its strategy.keep has run out",
			mebibytes(e.Records()), mebibytes(others), mebibytes(maxLineRecords))}}
	}
	return nil
}

func (e Size) blame(what string, byField map[string]int, limit int, smaller map[string]string) []rollout.Problem {
	field := slices.MaxFunc(slices.Sorted(maps.Keys(smaller)), func(a, b string) int { return cmp.Compare(byField[a], byField[b]) })
	return []rollout.Problem{{Field: field, Message: fmt.Sprintf(
		"in its %d locations the rollout expands to about %s of %s, %s of that here, and the limit is %s; %s, or use fewer locations",
		e.locations, mebibytes(sum(byField)), what, mebibytes(byField[field]), mebibytes(limit), smaller[field])}}
}

// Beside is how much of the limits a stored version uses up when a newer one is submitted.
// It is capped, so that one from before the limits cannot by itself block the version that fixes it.
func (e Size) Beside() int { return min(e.Records(), maxRecords) }

// Spread refuses the Records of a version in each of an app's environments, if they are too large together.
func Spread(records int) []rollout.Problem {
	if records <= maxSpread {
		return nil
	}
	return []rollout.Problem{{Field: "version", Message: fmt.Sprintf(
		"in all its environments the app would expand to about %s of state, and the limit is %s; use fewer locations, endpoints or checks, or divide it into several apps",
		mebibytes(records), mebibytes(maxSpread))}}
}

// mebibytes rounds up, so that what is over a limit does not read as equal to it.
func mebibytes(size int) string { return fmt.Sprint(math.Ceil(float64(size)/(1<<20)*10)/10, " MiB") }
