// Package httpjson is the pure half of the metric source "http": its Kind, and how a request is written and an answer read.
package httpjson

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/metric"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/rollout"
)

// Kind is any store that answers a query with JSON.
var Kind = metric.Kind{
	Name: "http", Identity: identity, Validate: validate, CheckQuery: checkQuery, Templated: true, Spans: spans, Interval: 10 * time.Second,
	Chosen: func(s rollout.MetricSource) bool { return s.HTTP != nil },
	Delay: func(s rollout.MetricSource) time.Duration {
		return time.Duration(*cmp.Or(s.HTTP.Delay, new(rollout.Duration(15*time.Second))))
	},
}

func identity(s rollout.MetricSource) string {
	return fmt.Sprint(s.HTTP.URL, s.HTTP.Body, s.HTTP.Value, s.HTTP.Headers)
}

// ServerOf returns a source's server, whose URL ends before the "?".
func ServerOf(h rollout.HTTPSource) metric.Server {
	base, _, _ := strings.Cut(h.URL, "?")
	return metric.Server{
		Webhook:  rollout.Webhook{URL: base, TokenEnv: h.TokenEnv, TokenFile: h.TokenFile, TLS: h.TLS},
		Username: h.Username, PasswordEnv: h.PasswordEnv, PasswordFile: h.PasswordFile, Headers: h.Headers,
	}
}

var (
	variable = regexp.MustCompile(`\$\{[^}]*\}?`)
	// textField matches a field of JSON whose text is as long as a key, and has no variable.
	textField  = regexp.MustCompile(`"([\w-]+)"\s*:\s*"[^"$]{8,}"`)
	secretName = regexp.MustCompile(`(?i)^(p|pwd|pass|key|sig|auth)$|password|secret|token|(api|app|application|access|query|license)[-_]?key`)
)

const holdsSecret = "looks like a secret, and documents are stored and shown: name it with tokenEnv and tokenHeader, or with passwordEnv"

func validate(r *problem.Report, field string, s rollout.MetricSource) {
	h := *s.HTTP
	server := ServerOf(h)
	if strings.Contains(server.URL, "${") {
		r.Addf(field+".url", "has a variable before its ?, where a query could choose the server or the path: move it to a parameter, or to body")
		return
	}
	server.Validate(r, field)
	r.Add(field+".url", checkParameters(h))
	r.Add(field+".body", checkBody(h))
	if !strings.Contains(h.URL+h.Body, queryVariable) {
		r.Addf(field+".url", "would not send a check's query: put ${query} in it, as in ?q=${query}, or in body")
	}
	if r.Add(field+".value", problem.CheckLine(h.Value, problem.MaxText)) &&
		(slices.Contains(strings.Split(h.Value, "."), "") || strings.HasPrefix(h.Value, "$") || strings.Contains(h.Value, "[")) {
		r.Addf(field+".value", "is not a path: join names and list indexes with dots, as in results.0.series.0.values.0.1")
	}
	switch {
	case h.TokenHeader == "":
	case !problem.IsHeaderName(h.TokenHeader):
		r.Addf(field+".tokenHeader", "is not a header's name: use letters, digits and hyphens")
	case h.TokenEnv+h.TokenFile == "":
		r.Addf(field+".tokenHeader", "has no token to send: add tokenEnv or tokenFile")
	}
	for _, name := range slices.Sorted(maps.Keys(h.Headers)) {
		if secretName.MatchString(name) {
			r.Addf(problem.Key(field+".headers", name), holdsSecret)
		}
	}
	r.Add(field+".delay", metric.CheckDelay(h.Delay))
}

// checkVariables repeats no part of the text, since a secret may have been pasted there.
func checkVariables(text string) error {
	for _, found := range variable.FindAllString(text, -1) {
		if found != queryVariable && !metric.HasTimes(found) {
			return errors.New("has an unknown variable: use ${query}, ${from}, ${to}, ${fromTime}, ${toTime} or ${seconds}, and put the others in the check's query")
		}
	}
	return nil
}

func checkParameters(h rollout.HTTPSource) error {
	if err := cmp.Or(problem.CheckLine(h.URL, problem.MaxText), checkVariables(h.URL)); err != nil {
		return err
	}
	parameters, _ := Request(h, "q", metric.Span{})
	values, err := url.ParseQuery(parameters)
	if err != nil || strings.ContainsAny(parameters, " #") {
		return errors.New("has parameters that are not escaped: write a space as %20, # as %23, ; as %3B and % as %25")
	}
	if slices.ContainsFunc(slices.Collect(maps.Keys(values)), secretName.MatchString) {
		return errors.New("has a parameter that " + holdsSecret)
	}
	return nil
}

func checkBody(h rollout.HTTPSource) error {
	if err := cmp.Or(problem.CheckLength(h.Body, problem.MaxText), checkVariables(h.Body)); err != nil || h.Body == "" || h.Body == queryVariable {
		return err
	}
	if _, body := Request(h, "q", metric.Span{From: 1, To: 2}); !json.Valid(body) {
		return errors.New(`is not JSON with ${query} inside a string: write it like {"query": "${query}"}`)
	}
	for _, field := range textField.FindAllStringSubmatch(h.Body, -1) {
		if secretName.MatchString(field[1]) {
			return errors.New("has a field that " + holdsSecret)
		}
	}
	return nil
}

// spans reports whether the answer to a query covers just the span that it is asked about.
func spans(s rollout.MetricSource, query string) bool {
	all := s.HTTP.URL + s.HTTP.Body + query
	return strings.Contains(all, "${from") || strings.Contains(all, "${seconds}")
}

var (
	quoted  = regexp.MustCompile(`(?s)"(\\.|[^"\\])*"|'(\\.|[^'\\])*'`)
	sliding = regexp.MustCompile(`(?i)\bnow(\(\))?\s*-\s*(\d|interval)|\b(i?rate|increase|i?delta|ago|(sum|count)_over_time)\s*\(|\bsince\s+\d+\s+\w+\s+ago\b`)
	rate    = regexp.MustCompile(`\bi?rate\s*\(`)
)

func checkQuery(s rollout.MetricSource, query string, counts bool) error {
	_, body := Request(*s.HTTP, variable.ReplaceAllString(query, "1"), metric.Span{})
	switch {
	case strings.Contains(quoted.ReplaceAllString(query, ""), "${version}"):
		return errors.New("has ${version} outside quotes, where a name could be read as syntax: put it in quotes, or use ${slug}")
	case s.HTTP.Body == queryVariable && !json.Valid(body):
		return errors.New("is not JSON, and its source sends it as the whole body: correct it")
	case spans(s, query) && !strings.Contains(s.HTTP.URL+s.HTTP.Body+query, "${to"):
		return errors.New("has a span with no end, so it would read points that are still arriving: add ${to} or ${toTime}")
	case counts && !spans(s, query) && sliding.MatchString(s.HTTP.URL+" "+s.HTTP.Body+" "+query):
		return errors.New("counts in a window that slides, which would count requests twice: give a counter that only grows, or the count from ${from} up to ${to}")
	case counts && rate.MatchString(quoted.ReplaceAllString(query, "")):
		return errors.New("gives a rate, which is no count of requests: use increase or count_over_time, over [${seconds}s]")
	}
	return nil
}
