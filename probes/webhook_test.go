package probes

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

func hookOrder(url string, once bool) model.CheckOrder {
	return model.CheckOrder{
		Check: rollout.Check{Name: "smoke", Webhook: &rollout.WebhookCheck{URL: url, Once: once}},
		Hook:  &model.HookOrder{App: "shop", Location: "eu-1", Wave: 1, Step: 2, Traffic: 12.5, Key: "shop.7"},
	}
}

func hookReport(t *testing.T, order model.CheckOrder, entries ...rollout.Webhook) model.CheckReport {
	network := Network{Location: rollout.Location{Webhooks: entries}}
	return Watch(t.Context(), network, model.ProbeOrder{Version: "v2", Checks: []model.CheckOrder{order}})[0]
}

func TestAWebhooksStatusIsItsVerdict(t *testing.T) {
	for verdict, statuses := range map[rollout.Verdict][]int{
		rollout.VerdictPass:   {200, 201, 204},
		rollout.VerdictNoData: {202},
		rollout.VerdictFail:   {400, 409, 412, 422, 500},
		rollout.VerdictError:  {302, 401, 403, 404, 405, 408, 429, 501, 502, 503, 504},
	} {
		for _, status := range statuses {
			got := hookReport(t, hookOrder("http://"+answering(t, status), true)).Evidence
			if got.Verdict != verdict || (got.Streak > 0) != (verdict == rollout.VerdictFail) {
				t.Errorf("%d gives %+v, want %s", status, got, verdict)
			}
		}
	}
}

func TestAServerForFlaggerGetsFlaggersBodyAndItsAnswersMeanTheSame(t *testing.T) {
	for _, c := range []struct {
		status int
		gate   bool
		want   rollout.Verdict
	}{
		{202, false, rollout.VerdictPass}, {204, false, rollout.VerdictFail}, {500, false, rollout.VerdictFail}, {503, false, rollout.VerdictError},
		{200, true, rollout.VerdictPass}, {403, true, rollout.VerdictNoData}, {500, true, rollout.VerdictNoData},
	} {
		order := hookOrder("http://"+serve(t, func(w http.ResponseWriter, r *http.Request) {
			const want = `{"name":"store","namespace":"retail","phase":"Progressing","checksum":"v2","metadata":{"cmd":"true"}}`
			if got := testenv.Must(io.ReadAll(r.Body)); string(got) != want {
				t.Errorf("got %s", got)
			}
			w.WriteHeader(c.status)
		}), true)
		order.Check.Webhook.Parameters = map[string]string{"cmd": "true"}
		order.Check.Webhook.Flagger = &rollout.FlaggerWebhook{Name: "store", Namespace: "retail", Gate: c.gate}
		if got := hookReport(t, order).Evidence; got.Verdict != c.want {
			t.Errorf("%+v gives %+v", c, got)
		}
	}
}

func TestASilentWebhookIsNeverTheVersionsFault(t *testing.T) {
	for _, address := range []string{testenv.FreeAddress(t), serveTCP(t, hang)} {
		order := hookOrder("http://"+address, true)
		order.Check.Timeout = new(rollout.Duration(100 * time.Millisecond))
		got := once(t, model.ProbeOrder{Witnesses: []string{answering(t, http.StatusOK)}}, order)
		if got.Verdict != rollout.VerdictError || got.Streak != 0 || !strings.Contains(got.Errors[0], "did not answer") {
			t.Errorf("got %+v", got)
		}
	}
}

func TestAClosedGateIsAskedAgainWithTheSameKey(t *testing.T) {
	var calls atomic.Int64
	order := hookOrder("http://"+serve(t, func(w http.ResponseWriter, r *http.Request) {
		const want = `POST shop.7 {"app":"shop","version":"v2","location":"eu-1","check":"smoke","wave":1,"step":2,"traffic":12.5,"parameters":{"suite":"a\"b"}}`
		if got := fmt.Sprintf("%s %s %s", r.Method, r.Header.Get("Idempotency-Key"), testenv.Must(io.ReadAll(r.Body))); got != want {
			t.Errorf("got %s", got)
		}
		if calls.Add(1) <= 2 {
			w.WriteHeader(http.StatusAccepted)
		}
	}), true)
	order.Check.Webhook.Parameters = map[string]string{"suite": `a"b`}
	for _, verdict := range []rollout.Verdict{rollout.VerdictNoData, rollout.VerdictNoData, rollout.VerdictPass} {
		report := hookReport(t, order)
		if order.Evidence = report.Evidence; order.Evidence.Verdict != verdict || (report.DueIn > time.Minute) != (verdict == rollout.VerdictPass) {
			t.Fatalf("got %+v, want %s", report, verdict)
		}
	}
}

func TestAWebhookOnAnIntervalHasNoKeyAndNeedsAStreak(t *testing.T) {
	order := hookOrder("http://"+serve(t, func(w http.ResponseWriter, r *http.Request) {
		if key := r.Header.Values("Idempotency-Key"); key != nil {
			t.Errorf("got the key %q", key)
		}
		w.WriteHeader(http.StatusInternalServerError)
	}), false)
	for _, verdict := range []rollout.Verdict{rollout.VerdictNoData, rollout.VerdictNoData, rollout.VerdictFail} {
		if order.Evidence = hookReport(t, order).Evidence; order.Evidence.Verdict != verdict {
			t.Fatalf("got %+v, want %s", order.Evidence, verdict)
		}
	}
}

func TestOnlyACleanExcerptOfTheMessageIsShown(t *testing.T) {
	for body, want := range map[string]string{
		`{"message":"2 of 9\n\u001btests failed","log":"private"}`: " (2 of 9 tests failed)",
		`{"message":"` + strings.Repeat("x", 999) + `"}`:           " (" + strings.Repeat("x", 200) + ")",
		`{"message":{"log":"private"}}`:                            "",
		`<html>private</html>`:                                     "",
	} {
		address := serve(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, http.StatusConflict) })
		expectBad(t, hookReport(t, hookOrder("http://"+address, true)).Evidence, "the webhook answered 409"+want)
	}
}

func TestTheLocationGivesAWebhookItsTokenAndTLS(t *testing.T) {
	t.Setenv("HOOK_TOKEN", "hunter2")
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"message":"got [%s]"}`, r.Header.Get("Authorization"))
	}))
	defer server.Close()
	trust := &rollout.TLS{CA: authorityOf(server)}
	entries := []rollout.Webhook{
		{URL: server.URL, TLS: trust},
		{URL: server.URL + "/gate", TLS: trust, TokenEnv: "HOOK_TOKEN"},
		{URL: server.URL + "/unset", TLS: trust, TokenEnv: "HOOK_TOKEN_UNSET"},
	}
	for path, want := range map[string]string{
		"/gate/shop":         "pass got [Bearer ***]",
		"/gates":             "pass got []",
		"/unset":             "HOOK_TOKEN_UNSET is empty",
		"/gate/../x":         "write the path out",
		"/gate/%2e%2E/x":     "write the path out",
		"/gate/%252e%252e/x": "write the path out",
	} {
		got := hookReport(t, hookOrder(server.URL+path, true), entries...).Evidence
		if shown := fmt.Sprintf("%s %s %s", got.Verdict, got.Summary, got.Errors); !strings.Contains(shown, want) {
			t.Errorf("%s gives %s, want %s", path, shown, want)
		}
	}
}

func TestATokenIsOnlyForTheURLsUnderItsOwn(t *testing.T) {
	entries := []rollout.Webhook{{URL: "https://ci.test/hooks/", TokenEnv: "CI"}, {URL: "https://gate.test", TokenEnv: "GATE"}}
	for target, want := range map[string]string{
		"https://ci.test/hooks":         "CI",
		"https://CI.test:443/hooks/a":   "CI",
		"https://gate.test":             "GATE",
		"https://ci.test/hooks2":        "",
		"https://ci.test/hooks%2Fa":     "",
		"https://ci.test/":              "",
		"http://ci.test/hooks/a":        "",
		"https://ci.test:8443/hooks/a":  "",
		"https://gate.test.other.test/": "",
	} {
		if got := accessTo(testenv.Must(url.Parse(target)), entries).TokenEnv; got != want {
			t.Errorf("%s gets %q, want %q", target, got, want)
		}
	}
}
