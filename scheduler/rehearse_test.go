package scheduler

import (
	"fmt"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

func free(int) error { return nil }

func TestARehearsalGoesOnAfterALargeDocument(t *testing.T) {
	in := model.Rehearsal{
		Now: time.Now(), Charge: free, Apps: map[string]model.Loaded{"shop": {App: model.NewApp("shop")}},
		Fleet: model.Snapshot{Locations: map[string]rollout.Location{}, Owners: map[model.RouteKey]string{}},
	}
	large := &rollout.Rollout{App: "shop", Version: "v1", Routes: []rollout.Route{{}}}
	for i := range 1000 {
		name := fmt.Sprint("l", i)
		large.Locations = append(large.Locations, name)
		in.Fleet.Locations[name] = rollout.Location{Name: name, Router: rollout.Router{Webhook: &rollout.Webhook{URL: "http://router.test"}}}
	}
	for i := range 8 {
		large.Routes[0].Endpoints = append(large.Routes[0].Endpoints, fmt.Sprintf("shop-%d.${location}.internal.example.test:8080", i))
	}
	in.Documents = []rollout.Document{{Rollout: large}, {Command: &rollout.Command{App: "shop", Action: rollout.ActionPause}}}
	out, err := Rehearse(t.Context(), in)
	if err != nil || len(out.Outcomes) != 2 || out.Outcomes[1].Answer.Reason != "Paused" {
		t.Errorf("there are %d outcomes: %v", len(out.Outcomes), err)
	}
}
