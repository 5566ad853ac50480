package queue

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

func TestASlowServerIsNotTakenForNodesThatAreDown(t *testing.T) {
	relay := testenv.StartRelay(t, strings.TrimPrefix(testenv.NATS(t).URL, "nats://"))
	client := testenv.Must(Connect(Config{URL: "nats://" + relay.Address}))
	defer client.Close()
	broker := testenv.Must(NewBroker(t.Context(), client, 0))
	relay.Hold()
	defer relay.Release()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	findings := broker.InspectStreams(ctx)
	if len(findings) != 3 {
		t.Fatalf("found %+v", findings)
	}
	for _, f := range findings {
		if f.Status != rollout.FindingUnchecked || !strings.Contains(f.Fix, "busy") || strings.Contains(f.Fix, "down") {
			t.Errorf("found %+v", f)
		}
	}
}
