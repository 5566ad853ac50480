package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

// hangUp stands for a connection that is cut after the request was read.
var hangUp = response{}

func says(status int, body string) response { return response{status: status, body: []byte(body)} }

func inPhase(version string, phase rollout.Phase) response {
	return says(http.StatusOK, fmt.Sprintf(`{"app":"shop","versions":[{"version":%q,"number":7,"phase":%q}]}`, version, phase))
}

// scripted returns a client of a server that gives these replies in turn, the last for ever,
// and a function that lists the requests so far.
func scripted(t *testing.T, replies ...response) (*Client, func() []string) {
	var mu sync.Mutex
	var requests []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		reply := replies[min(len(requests), len(replies)-1)]
		fields := []string{r.Method, r.RequestURI, r.Header.Get("Authorization"), r.Header.Get("Idempotency-Key"), r.Header.Get("Tidegate-Actor"), string(body)}
		requests = append(requests, strings.TrimSpace(strings.Join(fields, " ")))
		if reply.status == 0 {
			panic(http.ErrAbortHandler)
		}
		if reply.retryAfter > 0 {
			w.Header().Set("Retry-After", fmt.Sprint(reply.retryAfter.Seconds()))
		}
		w.WriteHeader(reply.status)
		_, _ = w.Write(reply.body)
	}))
	t.Cleanup(server.Close)
	return hasty(t, server.URL+"/base/"), func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(requests)
	}
}

func hasty(t *testing.T, server string) *Client {
	c, err := New(Options{Server: server, Token: "s3cret\n", Actor: "ann@ci"})
	if err != nil {
		t.Fatal(err)
	}
	c.timing.poll, c.timing.firstRetry, c.timing.longestRetry, c.timing.absent = time.Millisecond, time.Millisecond, time.Millisecond, 0
	return c
}

var (
	abort    = rollout.Document{Command: &rollout.Command{App: "shop", Action: rollout.ActionAbort}}
	accepted = rollout.Answer{EventData: rollout.EventData{App: "shop", Version: "v2", Number: 7}}
	queued   = says(http.StatusAccepted, `{"verdict":"queued"}`)
)

func TestSubmitRepeatsTheSameRequestUntilThereIsAVerdict(t *testing.T) {
	c, requests := scripted(t, hangUp, says(http.StatusBadGateway, "<html>"), queued, says(http.StatusOK, `{"verdict":"accepted","number":7}`))
	notices := 0
	c.options.Notify = func(string) { notices++ }
	answer, err := c.Submit(t.Context(), "id-1", abort)
	if err != nil || answer.Verdict != rollout.RequestAccepted || answer.Number != 7 || notices != 1 {
		t.Fatalf("got %+v, %v, after %d notices", answer, err, notices)
	}
	const want = `POST /base/v1/requests Bearer s3cret id-1 ann@ci {"kind":"Command","app":"shop","action":"abort"}`
	if got := requests(); !slices.Equal(got, slices.Repeat([]string{want}, 4)) {
		t.Errorf("the server got %q", got)
	}
}

func TestARejectionIsAnAnswer(t *testing.T) {
	c, requests := scripted(t, says(http.StatusUnprocessableEntity, `{"verdict":"rejected","problems":[{"field":"app","message":"no"}]}`))
	answer, err := c.Submit(t.Context(), "id", abort)
	if err != nil || answer.Verdict != rollout.RequestRejected || len(answer.Problems) != 1 || len(requests()) != 1 {
		t.Errorf("got %+v, %v, after %d requests", answer, err, len(requests()))
	}
}

func TestSubmitGivesUpOnAQueuedRequest(t *testing.T) {
	for want, reply := range map[string]response{"tidegate doctor": queued, "Redis is full.": says(http.StatusAccepted, `{"verdict":"queued","message":"Redis is full."}`)} {
		c, _ := scripted(t, reply)
		c.timing.request = 10 * time.Millisecond
		if _, err := c.Submit(t.Context(), "id", abort); !errors.Is(err, ErrQueued) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestASignInWaitsAsLongAsItIsAskedToAndIsRepeatedForNothingElse(t *testing.T) {
	proof, granted := model.Proof{Code: "c", Verifier: "v"}, says(http.StatusOK, `{"token":"t"}`)
	c, requests := scripted(t, response{status: http.StatusTooManyRequests, retryAfter: time.Second}, granted)
	began := time.Now()
	if got, err := c.Redeem(t.Context(), "corp", proof); err != nil || got.Token != "t" || len(requests()) != 2 || time.Since(began) < time.Second {
		t.Errorf("got %+v, %v, after %d requests and %v", got, err, len(requests()), time.Since(began))
	}
	for _, first := range []response{hangUp, says(http.StatusServiceUnavailable, ""), {status: http.StatusTooManyRequests, retryAfter: time.Hour}} {
		c, requests := scripted(t, first, granted)
		if _, err := c.Redeem(t.Context(), "corp", proof); err == nil || len(requests()) != 1 {
			t.Errorf("after %+v: got %v, and %d requests", first, err, len(requests()))
		}
	}
}

func TestDoctorDoesNotBlameRedisForAProvider(t *testing.T) {
	c, _ := scripted(t, says(http.StatusServiceUnavailable, `{"reason":"ProviderUnavailable","message":"The provider ci cannot be used."}`))
	if got := c.Doctor(t.Context()); len(got) != 1 || strings.Contains(got[0].Fix, "Redis") || !strings.Contains(got[0].Fix, "provider") {
		t.Errorf("got %+v", got)
	}
}

func TestLastingErrorsNameTheFixAtOnce(t *testing.T) {
	for want, reply := range map[string]response{
		"200 OK, but not as Tidegate's API does": says(http.StatusOK, "<html>"),
		"404 Not Found, but not as Tidegate's":   says(http.StatusNotFound, "<html>"),
		"--token":                                says(http.StatusUnauthorized, ""),
		"the server's own words":                 says(http.StatusForbidden, `{"reason":"X","message":"the server's own words"}`),
	} {
		c, requests := scripted(t, reply)
		if _, err := c.Submit(t.Context(), "id", abort); err == nil || !strings.Contains(err.Error(), want) || len(requests()) != 1 {
			t.Errorf("got %v after %d requests, want %q after 1", err, len(requests()), want)
		}
	}
}

func TestAWrongAddressIsNotWaitedFor(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience/2)
	defer cancel()
	_, err := hasty(t, "ann:hidden@"+testenv.FreeAddress(t)).Submit(ctx, "id", abort)
	if err == nil || ctx.Err() != nil || !strings.Contains(err.Error(), "tidegate dev") || strings.Contains(err.Error(), "hidden") {
		t.Errorf("got %v", err)
	}
}

func TestBadOptions(t *testing.T) {
	for _, options := range []Options{{Server: ""}, {Server: "nats://127.0.0.1:4222"}, {Server: "a b"}, {Server: "127.0.0.1:1", Token: "a\nb"}} {
		if _, err := New(options); err == nil {
			t.Errorf("accepted %+v", options)
		}
	}
}

func TestFollowRidesOutPausesAndOutages(t *testing.T) {
	for _, end := range []rollout.Phase{rollout.PhaseCompleted, rollout.PhaseRolledBack, rollout.PhaseBlocked} {
		c, requests := scripted(t,
			inPhase("v2", rollout.PhasePaused), says(http.StatusServiceUnavailable, `{"message":"Redis is away"}`), hangUp,
			says(http.StatusNotFound, `{"message":"no such app"}`), inPhase("v2", rollout.PhaseRollingBack), inPhase("v2", end))
		var seen []rollout.Phase
		err := c.Follow(t.Context(), accepted, func(v rollout.VersionStatus, _ *rollout.Serving) { seen = append(seen, v.Phase) })
		if err != nil || !slices.Equal(seen, []rollout.Phase{rollout.PhasePaused, rollout.PhaseRollingBack, end}) {
			t.Errorf("saw %v, then %v", seen, err)
		}
		if got := requests()[0]; got != "GET /base/v1/apps/shop?number=7 Bearer s3cret" {
			t.Errorf("asked %q", got)
		}
	}
}

func TestFollowDoesNotTakeAnotherVersionsOutcome(t *testing.T) {
	c, _ := scripted(t, inPhase("v9", rollout.PhaseCompleted))
	c.timing.forgotten = 10 * time.Millisecond
	err := c.Follow(t.Context(), accepted, func(v rollout.VersionStatus, _ *rollout.Serving) { t.Errorf("reported %+v", v) })
	if err == nil || !strings.Contains(err.Error(), "no longer knows") {
		t.Errorf("got %v", err)
	}
}

func TestAWaitThatIsCutShortSaysWhatWasInTheWay(t *testing.T) {
	c, _ := scripted(t, says(http.StatusServiceUnavailable, `{"message":"Redis is away"}`))
	ctx, cancel := context.WithCancel(t.Context())
	c.options.Notify = func(string) { cancel() }
	err := c.Follow(ctx, accepted, func(rollout.VersionStatus, *rollout.Serving) {})
	if !errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "Redis is away") {
		t.Errorf("got %v", err)
	}
}
