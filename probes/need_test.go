package probes

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/outbound"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

func TestWaitingForConnectionsIsNeitherAPassNorAFailure(t *testing.T) {
	var requests atomic.Int32
	check := httpOrder("c", rollout.HTTPCheck{}, serve(t, func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	const timeout = time.Second
	check.Check.Timeout = new(rollout.Duration(timeout))
	budget, order := outbound.NewBudget(8), model.ProbeOrder{Checks: []model.CheckOrder{check}}
	held := testenv.Must(budget.Account("shop").Take(t.Context(), 2))
	network := Network{Connections: budget.Account("shop")}

	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if reports := Watch(brief, network, order); len(reports) > 0 || requests.Load() > 0 {
		t.Fatalf("with no connection it made %d requests, and reported %+v", requests.Load(), reports)
	}
	time.AfterFunc(timeout+timeout/5, held.Release)
	expectReports(t, Watch(t.Context(), network, order), "c:pass/0")
}

func TestChecksTakeTurnsAndAllAreMeasured(t *testing.T) {
	var open, requests atomic.Int32
	endpoint := serve(t, func(http.ResponseWriter, *http.Request) {
		defer open.Add(-1)
		if requests.Add(1); open.Add(1) > 16 {
			t.Error("the app has more than its share of connections")
		}
		time.Sleep(5 * time.Millisecond)
	})
	var order model.ProbeOrder
	for i := range 20 {
		order.Checks = append(order.Checks, httpOrder(fmt.Sprint(i), rollout.HTTPCheck{}, slices.Repeat([]string{endpoint}, 5)...))
	}
	reports := Watch(t.Context(), Network{Connections: outbound.NewBudget(64).Account("shop")}, order)
	if len(reports) != 20 || requests.Load() != 100 || slices.ContainsFunc(reports, func(r model.CheckReport) bool { return r.Evidence.Verdict != rollout.VerdictPass }) {
		t.Errorf("after %d requests it reported %+v", requests.Load(), reports)
	}
}

func TestATextIsFoundHoweverTheAnswerIsCutUp(t *testing.T) {
	body := strings.Repeat("ready", 409) + "all is well"
	for text, want := range map[string]bool{"": true, "all is well": true, body: true, "yr": true, "well!": false, "readyall is ready": false} {
		for _, reader := range []io.Reader{strings.NewReader(body), iotest.OneByteReader(strings.NewReader(body))} {
			if _, found, err := readBody(reader, text, false); found != want || err != nil {
				t.Errorf("%.20q: found is %v (%v)", text, found, err)
			}
		}
	}
}
