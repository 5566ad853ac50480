// Package driver sends queries to a server that speaks Prometheus's query API.
package driver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/metric"
	"github.com/tidegate/tidegate/internal/metric/prometheus"
	"github.com/tidegate/tidegate/internal/metric/remote"
	"github.com/tidegate/tidegate/internal/outbound"
	"github.com/tidegate/tidegate/rollout"
)

type source struct {
	server  *outbound.Webhook
	headers map[string]string
	// at is the time of the first value, by the server's own clock. Later queries ask about the same instant.
	at json.Number
}

// Open returns a source that is a Prometheus.
func Open(at rollout.MetricSource, dialer outbound.Dialer, timeout time.Duration) (metric.Source, error) {
	client, err := remote.Open(prometheus.ServerOf(*at.Prometheus), dialer, outbound.Peer{Name: "Prometheus server", Timeout: timeout})
	if err != nil {
		return nil, err
	}
	return &source{server: client.Webhook, headers: at.Prometheus.Headers}, nil
}

func (s *source) Close() { s.server.Close() }

type queryAnswer struct {
	Status string `json:"status"`
	Error  string `json:"error"`
	// Warnings tell of partial data, and so does Partial, which is VictoriaMetrics's.
	Warnings []string `json:"warnings"`
	Partial  bool     `json:"isPartial"`
	Data     struct {
		Type   string          `json:"resultType"`
		Result json.RawMessage `json:"result"`
	} `json:"data"`
}

// series is one element of an instant vector.
type series struct {
	Labels map[string]string  `json:"metric"`
	Value  [2]json.RawMessage `json:"value"`
}

// ask returns the answer to a query. A partial answer is an error.
func (s *source) ask(ctx context.Context, query string) (answer outbound.Answer, body *queryAnswer, err error) {
	form := url.Values{"query": {query}}
	if s.at != "" {
		form.Set("time", s.at.String())
	}
	answer, err = s.server.Do(ctx, outbound.Call{Method: http.MethodGet, Path: []string{"api", "v1", "query"}, Query: form.Encode(), Headers: s.headers, MaxMiB: 1})
	if err != nil {
		return answer, nil, err
	}
	body, err = outbound.Decode[queryAnswer](answer)
	switch {
	case answer.Status == http.StatusUnauthorized || answer.Status == http.StatusForbidden:
		err = fmt.Errorf("%s refused access with %d: check the token, or the username and password, that the Location names", s.server, answer.Status)
	case err == nil && body.Status == "error" && !answer.Retryable():
		err = fmt.Errorf("%s rejected the query: %s", s.server, answer.Show(body.Error))
	case !answer.OK():
		err = answer.Fault("check the Location's prometheus.url")
	case err == nil && body.gap() != "":
		err = fmt.Errorf("%s may have left data out, so its answer is no evidence: %s", s.server, answer.Show(body.gap()))
	}
	return answer, body, err
}

// gap says why an answer may be partial, or is "". Some releases of Prometheus 2 put hints on style among the warnings.
func (a *queryAnswer) gap() string {
	for _, warning := range a.Warnings {
		if !strings.HasPrefix(warning, "PromQL info:") {
			return warning
		}
	}
	if a.Partial {
		return "it is marked as partial"
	}
	return ""
}

// series runs a query that gives a vector.
func (s *source) series(ctx context.Context, query string) (found []series, err error) {
	answer, body, err := s.ask(ctx, query)
	if err == nil && json.Unmarshal(body.Data.Result, &found) != nil {
		err = answer.Unexpected("something other than a query's result")
	}
	return found, err
}

func (s *source) Value(ctx context.Context, query string) (float64, error) {
	answer, body, err := s.ask(ctx, query)
	if err != nil {
		return 0, err
	}
	point, err := onlyPoint(answer, body)
	if err != nil {
		return 0, err
	}
	var text string
	if json.Unmarshal(point[0], &s.at) != nil || json.Unmarshal(point[1], &text) != nil {
		return 0, answer.Unexpected("a sample that is not a plain number")
	}
	switch value, err := strconv.ParseFloat(text, 64); {
	case err != nil:
		return 0, answer.Unexpected("a sample that is not a plain number")
	case math.IsNaN(value):
		return 0, metric.ErrNaN
	case math.IsInf(value, 0):
		return 0, metric.ErrInfinite
	default:
		return value, nil
	}
}

// onlyPoint returns the time and value of a scalar, or of a vector's only series.
func onlyPoint(answer outbound.Answer, body *queryAnswer) (point [2]json.RawMessage, err error) {
	var series []series
	switch kind := body.Data.Type; {
	case kind == "matrix":
		return point, errors.New("the result is a range, not one value: wrap it in a function such as rate or avg_over_time")
	case kind == "string":
		return point, errors.New("the result is a string, not a number: query a metric")
	case kind == "scalar" && json.Unmarshal(body.Data.Result, &point) == nil:
		return point, nil
	case kind != "vector" || json.Unmarshal(body.Data.Result, &series) != nil:
		return point, answer.Unexpected("something other than a query's result")
	case len(series) == 0:
		return point, metric.ErrNoSeries
	case len(series) > 1:
		return point, fmt.Errorf("the result is %d series, not one: combine them with sum, max or avg", len(series))
	}
	return series[0].Value, nil
}
