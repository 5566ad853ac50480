// Package prometheus is the pure half of the Prometheus metric source: its Kind, and what can be read from a PromQL query.
package prometheus

import (
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/tidegate/tidegate/internal/metric"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/rollout"
)

// Kind is any server that speaks Prometheus's query API.
var Kind = metric.Kind{
	Name: "prometheus", Identity: identity, Validate: validate, CheckQuery: checkQuery, Interval: time.Second,
	Forms:  forms{},
	Chosen: func(s rollout.MetricSource) bool { return s.Prometheus != nil },
}

var rateCall = regexp.MustCompile(`\b(i?rate|increase|i?delta)\s*\(`)

func checkQuery(_ rollout.MetricSource, query string, counts bool) error {
	if metric.HasTimes(query) {
		return metric.ErrNoTimes
	}
	if counts && rateCall.MatchString(query) {
		return errors.New("must give a counter that only grows, since Tidegate takes the differences: write sum(NAME{...}), with no rate or increase")
	}
	return nil
}

// identity includes the headers, since one such as X-Scope-OrgID picks a tenant.
func identity(at rollout.MetricSource) string {
	return fmt.Sprint(at.Prometheus.URL, at.Prometheus.Headers)
}

func validate(r *problem.Report, field string, at rollout.MetricSource) {
	ServerOf(*at.Prometheus).Validate(r, field)
}

// ServerOf returns how a Prometheus is reached.
func ServerOf(p rollout.Prometheus) metric.Server {
	return metric.Server{
		Webhook:  rollout.Webhook{URL: p.URL, TokenEnv: p.TokenEnv, TokenFile: p.TokenFile, TLS: p.TLS},
		Username: p.Username, PasswordEnv: p.PasswordEnv, PasswordFile: p.PasswordFile, Headers: p.Headers,
	}
}
