package probes

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"go.uber.org/goleak"

	"github.com/tidegate/tidegate/internal/judge"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/outbound"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func answering(t *testing.T, status int) string {
	return serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
}

// serveTCP hands each connection to handle, and closes it afterwards.
func serveTCP(t *testing.T, handle func(*net.TCPConn)) string {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.AcceptTCP(); err == nil; conn, err = listener.AcceptTCP() {
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

func hang(conn *net.TCPConn) { _, _ = io.Copy(io.Discard, conn) }

// httpOrder asks for a check that no slow machine makes time out.
func httpOrder(name string, check rollout.HTTPCheck, endpoints ...string) model.CheckOrder {
	return model.CheckOrder{Endpoints: endpoints, Check: rollout.Check{
		Name: name, HTTP: &check, Interval: new(rollout.Duration(0)), Timeout: new(rollout.Duration(10 * testenv.Patience)),
	}}
}

// once takes one measurement.
func once(t *testing.T, order model.ProbeOrder, check model.CheckOrder) model.Evidence {
	t.Helper()
	order.Checks = []model.CheckOrder{check}
	reports := Watch(t.Context(), Network{}, order)
	if len(reports) != 1 {
		t.Fatalf("want one report, got %+v", reports)
	}
	return reports[0].Evidence
}

// expectBad asks for one bad measurement with the given error, or for a pass if there is none.
func expectBad(t *testing.T, evidence model.Evidence, ending string) {
	t.Helper()
	if ending == "" && evidence.Verdict == rollout.VerdictPass {
		return
	}
	if ending == "" || evidence.Streak != 1 || !strings.HasSuffix(evidence.Errors[0], ending) {
		t.Errorf("want %q, got %s with a streak of %d and %q", ending, evidence.Verdict, evidence.Streak, evidence.Errors)
	}
}

func TestHTTPAnswersAreJudged(t *testing.T) {
	endpoint := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Version", "v2")
		switch r.URL.Path {
		case "/sick":
			w.WriteHeader(http.StatusServiceUnavailable)
		case "/moved":
			http.Redirect(w, r, "/", http.StatusFound)
		case "/long":
			_, _ = w.Write(make([]byte, maxBody))
		case "/trailer":
			_ = http.NewResponseController(w).Flush()
			w.Header().Set(http.TrailerPrefix+"Server-Timing", strings.Repeat("x", 3000))
		case "/cut":
			w.Header().Set("Content-Length", "9999")
		}
		fmt.Fprint(w, "got ", r.Method, " ", r.Host, " ", r.URL.RawQuery, " ", r.Header.Get("X-A"))
	})
	type headers = map[string]string
	for _, c := range []struct {
		check rollout.HTTPCheck
		want  string
	}{
		{rollout.HTTPCheck{}, ""},
		{rollout.HTTPCheck{Method: "POST", Path: "/?q=1", Headers: headers{"host": "shop", "X-A": "b"}, Body: "got POST shop q=1 b"}, ""},
		{rollout.HTTPCheck{Path: "/sick?token=secret", Body: "fine"}, endpoint + ": GET /sick: status 503"},
		{rollout.HTTPCheck{Path: "/sick", Status: []int{200, 503}}, ""},
		{rollout.HTTPCheck{Status: []int{204}}, "status 200"},
		{rollout.HTTPCheck{Path: "/moved"}, "status 302"},
		{rollout.HTTPCheck{Body: "fine", Header: headers{"X-None": "1"}}, `the body does not contain "fine"`},
		{rollout.HTTPCheck{Path: "/long", Body: "got"}, `the body does not contain "got"`},
		{rollout.HTTPCheck{Path: "/trailer", Headers: headers{"X-A": strings.Repeat("b", 3000)}}, ""},
		{rollout.HTTPCheck{Path: "/cut"}, "closed before a full answer"},
		{rollout.HTTPCheck{Header: headers{"x-version": "v2"}, MaxLatency: rollout.Duration(testenv.Patience)}, ""},
		{rollout.HTTPCheck{Header: headers{"X-Version": "v3"}}, `the header X-Version is "v2", not "v3"`},
		{rollout.HTTPCheck{Header: headers{"X-None": ""}}, "the header X-None is missing"},
		{rollout.HTTPCheck{TLS: &rollout.TLS{}}, "HTTP response to HTTPS client"},
	} {
		expectBad(t, once(t, model.ProbeOrder{}, httpOrder("c", c.check, endpoint)), c.want)
	}
}

func TestCertificatesAreVerified(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	for settings, want := range map[rollout.TLS]string{
		{CA: ca}:                            "",
		{CA: ca, ServerName: "example.com"}: "",
		{InsecureSkipVerify: true}:          "",
		{CA: ca, ServerName: "shop.test"}:   "not shop.test",
	} {
		expectBad(t, once(t, model.ProbeOrder{}, httpOrder("c", rollout.HTTPCheck{TLS: &settings}, server.Listener.Addr().String())), want)
	}
	untrusted := once(t, model.ProbeOrder{}, httpOrder("c", rollout.HTTPCheck{TLS: &rollout.TLS{}}, server.Listener.Addr().String()))
	if untrusted.Streak != 1 || !strings.Contains(untrusted.Errors[0], "certificate") {
		t.Errorf("an unknown authority gives %+v", untrusted)
	}
}

func TestAServerThatFailsHalfItsRequestsIsSeenAsSuch(t *testing.T) {
	var requests atomic.Int32
	check := httpOrder("c", rollout.HTTPCheck{}, serve(t, func(w http.ResponseWriter, _ *http.Request) {
		switch requests.Add(1) % 4 {
		case 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 3:
			panic(http.ErrAbortHandler)
		}
	}))
	passes := 0
	for range 100 {
		if once(t, model.ProbeOrder{}, check).Verdict == rollout.VerdictPass {
			passes++
		}
	}
	if passes != 50 || requests.Load() != 100 {
		t.Errorf("%d of 100 measurements passed, on %d requests", passes, requests.Load())
	}
}

func TestOneBadEndpointMakesTheMeasurementBad(t *testing.T) {
	good, bad, worse := answering(t, 200), answering(t, 500), answering(t, 502)
	expectBad(t, once(t, model.ProbeOrder{}, httpOrder("c", rollout.HTTPCheck{}, good, bad, worse)), bad+": GET /: status 500 (and 1 more of 3 endpoints)")
}

func TestSilenceCountsOnlyBeforeAWitness(t *testing.T) {
	live, dead, alsoDead := answering(t, 500), testenv.FreeAddress(t), testenv.FreeAddress(t)
	overTCP := httpOrder("c", rollout.HTTPCheck{}, dead)
	overTCP.Check.HTTP, overTCP.Check.TCP = nil, &rollout.TCPCheck{}
	for _, check := range []model.CheckOrder{overTCP, httpOrder("c", rollout.HTTPCheck{Path: "/?token=secret"}, dead)} {
		for _, c := range []struct {
			order   model.ProbeOrder
			verdict rollout.Verdict
			streak  int
		}{
			{model.ProbeOrder{Witnesses: []string{alsoDead, live}}, rollout.VerdictNoData, 1},
			{model.ProbeOrder{Witnesses: []string{alsoDead}}, rollout.VerdictError, 0},
			{model.ProbeOrder{}, rollout.VerdictError, 0},
			{model.ProbeOrder{Witnesses: []string{live}, Starting: true}, rollout.VerdictNoData, 0},
		} {
			got := once(t, c.order, check)
			if got.Verdict != c.verdict || got.Streak != c.streak || !strings.HasPrefix(got.Errors[0], dead+": cannot connect: connection refused") {
				t.Errorf("%+v gives %+v", c.order, got)
			}
		}
	}
}

func TestAPortReplacesTheEndpoints(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	port := server.Listener.Addr().(*net.TCPAddr).Port
	check := httpOrder("c", rollout.HTTPCheck{Port: port}, testenv.FreeAddress(t))
	expectBad(t, once(t, model.ProbeOrder{}, check), "")
	check.Check.HTTP, check.Check.TCP = nil, &rollout.TCPCheck{Port: port}
	expectBad(t, once(t, model.ProbeOrder{}, check), "")
}

func TestRepeatedErrorsGroupAndShowNoQuery(t *testing.T) {
	for want, handle := range map[string]func(conn *net.TCPConn, request []byte){
		"connection reset by peer":   func(conn *net.TCPConn, _ []byte) { _ = conn.SetLinger(0) },
		"malformed HTTP status code": func(conn *net.TCPConn, request []byte) { _, _ = conn.Write(request) },
	} {
		endpoint := serveTCP(t, func(conn *net.TCPConn) {
			request := make([]byte, 4096)
			n, _ := conn.Read(request)
			handle(conn, request[:n])
		})
		check := httpOrder("c", rollout.HTTPCheck{Path: "/ping?token=secret"}, endpoint)
		for range 3 {
			check.Evidence = once(t, witnessed(t), check)
		}
		got := check.Evidence
		if got.Verdict != rollout.VerdictFail || len(got.Errors) != 1 || !strings.HasPrefix(got.Errors[0], endpoint+": GET /ping: ") ||
			!strings.Contains(got.Errors[0], want+" (x3 over ") || strings.Contains(got.Errors[0], "secret") {
			t.Errorf("want three of %q, got %+v", want, got)
		}
	}
}

func TestCausesHoldNothingThatVaries(t *testing.T) {
	for want, err := range map[string]error{
		"no such host":          &net.DNSError{Name: "a", Server: "10.0.0.2:53", IsNotFound: true},
		"the DNS lookup failed": &net.DNSError{Err: "read udp 10.0.0.1:50001->10.0.0.2:53: i/o timeout", IsTimeout: true},
		"timed out":             context.DeadlineExceeded,
		"broken: gone":          errors.New("broken: read tcp 10.0.0.1:50001->10.0.0.2:80: gone"),
		"valid for \ufffd[2J":   errors.New("valid for \x1b[2J"),
		"tls: the certificate has expired or is not yet valid": x509.CertificateInvalidError{Reason: x509.Expired, Detail: "current time"},
	} {
		if got := cause(&url.Error{Op: "Get", URL: "http://a/?secret", Err: err}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAForbiddenAddressIsNotTheVersionsFault(t *testing.T) {
	finding := findingOf(&connectError{"a:80", &net.OpError{Op: "dial", Err: outbound.ErrForbidden}})
	got := judge.Rules{Failures: 1}.Next(model.Evidence{}, judge.Measurement{Findings: []judge.Finding{finding}, Controls: []judge.Contact{{Reach: judge.Answered}}})
	if got.Verdict != rollout.VerdictError || !strings.Contains(got.Errors[0], outbound.ErrForbidden.Error()) {
		t.Errorf("got %+v", got)
	}
}

func TestACheckThatMeasuresNothingNeverPasses(t *testing.T) {
	noKind := model.CheckOrder{Endpoints: []string{answering(t, 200)}}
	for _, check := range []model.CheckOrder{noKind, httpOrder("no endpoints", rollout.HTTPCheck{})} {
		if got := once(t, model.ProbeOrder{}, check); got.Verdict != rollout.VerdictError {
			t.Errorf("%+v gives %+v", check, got)
		}
	}
}

func TestUnreachableNamesEachEndpointThatRefuses(t *testing.T) {
	live, first, second := answering(t, 500), testenv.FreeAddress(t), testenv.FreeAddress(t)
	if errs := Unreachable(t.Context(), Network{}, []string{live}); errs != nil {
		t.Errorf("a listening endpoint gives %v", errs)
	}
	var got []string
	for _, err := range Unreachable(t.Context(), Network{}, []string{first, live, second}) {
		if got = append(got, err.Error()); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("%v has lost its cause", err)
		}
	}
	if !slices.Equal(got, []string{first + ": cannot connect: connection refused", second + ": cannot connect: connection refused"}) {
		t.Errorf("got %q", got)
	}
}
