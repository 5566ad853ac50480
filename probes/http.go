package probes

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/tidegate/tidegate/internal/judge"
	"github.com/tidegate/tidegate/internal/outbound"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/validate"
	"github.com/tidegate/tidegate/rollout"
)

const maxBody = 1 << 20

type httpProbe struct {
	network Network
	client  *retryablehttp.Client
	check   rollout.HTTPCheck
	timeout time.Duration
}

func newHTTPProbe(network Network, check rollout.HTTPCheck, timeout time.Duration) (httpProbe, error) {
	client, err := network.Dialer.HTTP(outbound.HTTPOptions{TLS: check.TLS, Fresh: true})
	if err == nil && network.Cluster != nil && !network.Cluster.Direct() {
		err = validate.CheckProxied(check) // The Location may have changed since the rollout was accepted.
	}
	return httpProbe{network, client, check, timeout}, err
}

// Close ends connection attempts and handshakes, which outlive the request that began them.
func (p httpProbe) Close() error {
	p.client.HTTPClient.CloseIdleConnections()
	return nil
}

func (p httpProbe) measure(ctx context.Context, to target) judge.Finding {
	if to.pod != nil {
		p.client = outbound.Over(p.network.Cluster.ViaAPIServer(*to.pod))
	}
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	// Through the API server, a slow pod looks like a slow API server. So that never counts as connected, and a control decides.
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{ConnectDone: func(_, _ string, err error) {
		if err == nil && to.pod == nil {
			connected.Store(true)
		}
	}})
	path, _, _ := strings.Cut(p.check.Path, "?") // A query may hold a secret.
	prefix := fmt.Sprintf("%s: %s %s: ", to.name, p.check.Method, path)
	request, err := p.request(ctx, to.address)
	if err != nil {
		return judge.Finding{Outcome: judge.Unmeasurable, Text: prefix + cause(err)}
	}
	fault, latency, err := p.exchange(request)
	switch limit := time.Duration(p.check.MaxLatency); {
	case err != nil && !connected.Load():
		return findingOf(&connectError{to.name, err})
	case outbound.Local(err):
		return judge.Finding{Outcome: judge.Unmeasurable, Text: prefix + cause(err), Excuse: ownFault}
	case isTimeout(err):
		return stalled(fmt.Sprintf("%sno full answer within %v", prefix, p.timeout), true)
	case isBroken(err):
		return stalled(prefix+cause(err), false)
	case err != nil:
		return answered(judge.Bad, prefix+cause(err))
	case fault != "":
		return answered(judge.Bad, prefix+fault)
	case limit > 0 && latency > limit:
		slow := answered(judge.Slow, fmt.Sprintf("%sslower than %v", prefix, limit)) // The time taken would keep these from grouping.
		slow.Limit = limit
		return slow
	}
	return answered(judge.Good, "")
}

// harmless returns a probe that may be sent to another version: the same, unless its request might change something.
func (p httpProbe) harmless() httpProbe {
	if p.check.Method == http.MethodGet || p.check.Method == http.MethodHead {
		return p
	}
	return p.atRoot()
}

// atRoot returns a probe that asks only for the head of "/".
func (p httpProbe) atRoot() httpProbe {
	host := maps.Clone(p.check.Headers)
	maps.DeleteFunc(host, func(name, _ string) bool { return !strings.EqualFold(name, "Host") })
	p.check = rollout.HTTPCheck{Method: http.MethodHead, Path: "/", Headers: host, TLS: p.check.TLS}
	return p
}

func (p httpProbe) request(ctx context.Context, endpoint string) (*retryablehttp.Request, error) {
	scheme := "http://"
	if p.check.TLS != nil {
		scheme = "https://"
	}
	request, err := retryablehttp.NewRequestWithContext(ctx, p.check.Method, scheme+endpoint+p.check.Path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "tidegate-probe")
	for name, value := range p.check.Headers {
		if strings.EqualFold(name, "Host") {
			request.Host = value
		} else {
			request.Header.Set(name, value)
		}
	}
	return request, nil
}

// exchange says what is wrong with the response, or "" if nothing is. The status
// comes first, so that an error page is not reported as a wrong body.
func (p httpProbe) exchange(request *retryablehttp.Request) (fault string, latency time.Duration, err error) {
	sent := time.Now()
	response, err := p.client.Do(request)
	if err != nil {
		return "", 0, err
	}
	defer response.Body.Close()
	if !p.accepts(response.StatusCode) {
		return fmt.Sprintf("status %d", response.StatusCode), 0, nil
	}
	body, contains, err := readBody(response.Body, p.check.Body, len(p.check.JSON) > 0)
	if err != nil {
		return "", 0, err
	}
	latency = time.Since(sent)
	if !contains {
		return "the body does not contain " + problem.Quote(p.check.Body), latency, nil
	}
	return cmp.Or(p.headerFault(response.Header), jsonFault(body, p.check.JSON)), latency, nil
}

func (p httpProbe) accepts(status int) bool {
	if len(p.check.Status) == 0 {
		return status/100 == 2
	}
	return slices.Contains(p.check.Status, status)
}

func (p httpProbe) headerFault(header http.Header) string {
	for _, name := range slices.Sorted(maps.Keys(p.check.Header)) {
		values, want := header.Values(name), p.check.Header[name]
		if len(values) == 0 {
			return "the header " + name + " is missing"
		}
		if !slices.Contains(values, want) {
			return fmt.Sprintf("the header %s is %s, not %s", name, problem.Quote(values[0]), problem.Quote(want))
		}
	}
	return ""
}
