package validate

import (
	"errors"
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/internal/metric/sources"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/router/kinds"
	"github.com/tidegate/tidegate/rollout"
)

func (r *report) grpcCheck(field string, c rollout.GRPCCheck) {
	if c.Port != 0 {
		r.Add(field+".port", problem.CheckPort(c.Port))
	}
	if c.TLS != nil {
		r.Add(field+".tls.ca", problem.CheckCA(c.TLS.CA))
	}
}

func (r *report) jsonFields(field string, h rollout.HTTPCheck) {
	if h.Method == "HEAD" && len(h.JSON) > 0 { //nolint:usestdlibvars // this package stays clear of net/http
		r.Addf(field, "the answer to HEAD has no body: use GET, or remove json")
	}
	for _, path := range slices.Sorted(maps.Keys(h.JSON)) {
		if path != "" && (slices.Contains(strings.Split(path, "."), "") || strings.HasPrefix(path, "$.") || strings.Contains(path, "[")) {
			r.Addf(problem.Key(field, path), "is not a path: join names and list indexes with dots, as in db.replicas.0.state")
		}
	}
}

func (r *report) bounds(field string, c rollout.MetricCheck) {
	endless := func(bound *float64) bool { return bound != nil && (math.IsNaN(*bound) || math.IsInf(*bound, 0)) }
	switch {
	case endless(c.Min):
		r.Addf(field+".min", "%v is not a bound: give a number, or remove min", *c.Min)
	case endless(c.Max):
		r.Addf(field+".max", "%v is not a bound: give a number, or remove max", *c.Max)
	case c.Min == nil && c.Max == nil:
		r.Addf(field, "would pass on any value: add min or max")
	case c.Min != nil && c.Max != nil && *c.Min > *c.Max:
		r.Addf(field+".min", "%v is above the max of %v, so no value could pass: correct one of them", *c.Min, *c.Max)
	}
}

// compareCheck checks a comparison that has its defaults.
func (r *report) compareCheck(field string, c rollout.CompareCheck) {
	r.counted(field, c)
	r.number(field+".ratio", c.Ratio, 1, 100)
	r.number(field+".alpha", c.Alpha, 1e-9, 0.5)
	r.number(field+".dispersion", c.Dispersion, 1, 1e6)
	r.Add(field+".margin", checkPercent(*c.Margin))
	if r.Add(field+".ceiling", checkPercent(*c.Ceiling)) && *c.Ceiling == 0 {
		r.Addf(field+".ceiling", "would fail a version for one bad request: use more than 0")
	}
	r.Add(field+".minRequests", problem.CheckRange(*c.MinRequests, 1, math.MaxInt32))
	if c.RequirePass && *c.Margin == 0 {
		r.Addf(field+".margin", "of 0 could never be shown to hold for two versions with no errors: raise it, or remove requirePass")
	}
}

func (r *report) number(field string, value *float64, least, most float64) {
	if value != nil && !(*value >= least && *value <= most) { // NaN fails both.
		r.Addf(field, "%v is out of range: use %v to %s", *value, least, strconv.FormatFloat(most, 'f', -1, 64))
	}
}

// checkTexts checks the fields in which variables are expanded. No variable's value can end a string in a query.
func (r *report) checkTexts(field string, c rollout.Check, s scope) {
	switch {
	case c.HTTP != nil:
		r.httpTexts(field+".http", *c.HTTP, s)
		r.jsonFields(field+".http.json", *c.HTTP)
	case c.GRPC != nil:
		r.Add(field+".grpc.service", s.check(c.GRPC.Service, func(name string) error { return problem.CheckLine(name, problem.MaxText) }))
		if c.GRPC.TLS != nil {
			r.Add(field+".grpc.tls.serverName", s.check(c.GRPC.TLS.ServerName, problem.CheckServerName))
		}
	case c.Prometheus != nil:
		r.query(field+".prometheus.query", c.Prometheus.Query, c, s)
	case c.Metric != nil:
		r.query(field+".metric.query", c.Metric.Query, c, s)
	case c.Compare != nil && c.Compare.Router == nil && c.Compare.Requests+c.Compare.Bad != "":
		r.counter(field+".compare.requests", c.Compare.Requests, c, s)
		r.counter(field+".compare.bad", c.Compare.Bad, c, s)
	case c.Compare != nil:
		r.timedTexts(field+".compare", *c.Compare, s)
	case c.Webhook != nil:
		r.Add(field+".webhook.url", s.check(c.Webhook.URL, CheckHookURL))
		parameters := maps.Clone(c.Webhook.Parameters)
		for name, value := range parameters {
			parameters[name] = s.withHash(value)
		}
		r.parameters(field+".webhook.parameters", parameters, s)
		if canary := c.Webhook.Flagger; canary != nil {
			r.Add(field+".webhook.flagger.name", problem.CheckLine(canary.Name, problem.MaxText))
			r.optionalLabel(field+".webhook.flagger.namespace", canary.Namespace)
		}
	}
}

// CheckHookURL refuses a webhook's URL that could begin like one of a Location's, and so get its token, but lead elsewhere.
func CheckHookURL(text string) error {
	if err := problem.CheckURL(text); err != nil {
		return err
	}
	if u, err := url.Parse(text); err != nil || problem.HasDotSegment(u.EscapedPath()) {
		return errors.New("has . or .. in its path: write the path out")
	}
	return nil
}

func checkQuery(query string) error {
	if strings.TrimSpace(query) == "" {
		return errors.New("is empty: write a query that gives one value")
	}
	return nil
}

func (r *report) counter(field, query string, c rollout.Check, s scope) {
	if r.query(field, query, c, s) && !picksVersion(query) {
		r.Addf(field, `would give the same for both versions: select one in it, as in {version="${version}"}`)
	}
}

// sourcesAt checks that a location has what its checks read.
func (r *report) sourcesAt(spec rollout.Rollout, at rollout.Location, seen once) {
	router := kinds.Of(at)
	for i, c := range spec.Checks {
		if c.Compare == nil && sources.NameIn(c) == "" || !seen.first(aspect{part: "source", index: i, with: router.Name + " " + dialect(at, c)}) {
			continue
		}
		if c.Compare != nil {
			r.timedAt(problem.Item("checks", i)+".compare", c, at)
		}
		switch field := problem.Item("checks", i); {
		case c.Compare != nil && c.Compare.Router != nil && !router.Counts:
			r.Addf(field+".compare.router", "the %s router has no counters: use the queries requests and bad", router.Name)
		case c.Compare != nil && c.Compare.Router != nil && c.Compare.Router.SlowerThan > 0 && !router.Times:
			r.Addf(field+".compare.router.slowerThan", "the %s router keeps no latencies: use the queries requests and bad on a histogram", router.Name)
		case sources.NameIn(c) != "":
			r.sourceAt(field, c, at)
		}
	}
}

// dialect stands for all of a check's source in a location that its queries must suit. It is "" if there is no source.
func dialect(at rollout.Location, c rollout.Check) string {
	source, err := sources.Of(at, c)
	switch {
	case err != nil:
		return ""
	case source.Kind.Templated:
		return string(encode(source.MetricSource))
	}
	return source.Kind.Name
}

// sources checks the servers that a location names for checks.
func (r *report) sources(l rollout.Location) {
	if r.Count("webhooks", len(l.Webhooks), maxWebhooks, "webhooks") {
		for i, hook := range l.Webhooks {
			r.Webhook(problem.Item("webhooks", i), hook)
			if slices.ContainsFunc(l.Webhooks[:i], func(other rollout.Webhook) bool {
				return strings.TrimSuffix(other.URL, "/") == strings.TrimSuffix(hook.URL, "/")
			}) {
				r.Addf(problem.Item("webhooks", i)+".url", "is listed twice, and only the first would be used: merge the two")
			}
		}
	}
	r.metricSources(l)
}
