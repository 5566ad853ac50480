package client

import (
	"context"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/queue"
	"github.com/tidegate/tidegate/rollout"
)

func TestAWaitEndsIfItsOutcomeMayHaveBeenDropped(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	nats := testenv.Must(queue.Connect(queue.Config{URL: testenv.NATS(t).URL}))
	defer nats.Close()
	broker := testenv.Must(queue.NewBroker(ctx, nats, 0))
	const (
		answer = "m request.accepted Progressing Submitted"
		ends   = ",x weights.reached Progressing Reached,y rollout.completed Completed RolledOut"
	)
	for app, c := range map[string]struct{ stream, want string }{
		"before": {"a events.dropped - Other," + answer + ends, ""},
		"during": {answer + ",n events.dropped - Other", "tidegate status during"},
		"after":  {answer + ends + ",z events.dropped - Other", ""},
	} {
		q, accepted := NewQueue(nats, QueueOptions{}), rollout.Answer{}
		for text := range strings.SplitSeq(c.stream, ",") {
			event := eventOf(text)
			event.ID, event.Data.App, event.Data.RequestID = app+event.ID, app, "id"
			if text == answer {
				q.answers[model.RequestKey{App: app, ID: "id"}], accepted = event, model.AnswerOf(event)
			}
			testenv.Must(broker.Emit(ctx, []rollout.Event{event}))
		}
		_, err := q.AwaitWeights(ctx, "id", rollout.Weights{App: app})
		for _, err := range []error{err, q.Follow(ctx, accepted, func(rollout.VersionStatus, *rollout.Serving) {})} {
			if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("with events dropped %s the wait: got %v, want %q", app, err, c.want)
			}
		}
	}
}
