package workers

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/state"
	"github.com/tidegate/tidegate/workers/internal/clients"
)

func TestRoutesDoNotCountAsReadWhileTheirClusterDoesNotAnswer(t *testing.T) {
	// Only the ping fails. The routes can still be had, as they can from informers whose watches have fallen silent.
	var down atomic.Bool
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("watch") || r.URL.Path == "/version" && down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"apiVersion": "v1", "kind": "List", "metadata": {"resourceVersion": "1"}, "items": []}`)
	}))
	defer api.Close()
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	testenv.Check(t, os.WriteFile(kubeconfig, fmt.Appendf(nil,
		"{kind: Config, apiVersion: v1, current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}", api.URL), 0o600))
	store := testenv.Must(state.Open(state.Config{URL: testenv.Redis(t).URL}))
	defer store.Close()
	w := &worker{Config: Config{Store: store}}
	w.clients = clients.New(w.dialer, func(string) {})
	defer w.clients.Close()

	here := rollout.Location{Name: "here", Kubernetes: &rollout.Kubernetes{Kubeconfig: kubeconfig}, Router: rollout.Router{IngressNginx: &rollout.IngressNginxRouter{}}}
	app, route := model.NewApp("shop"), model.Route{Name: "shop", Anchor: model.Anchor{Namespace: "shop", StableService: "shop"}}
	app.Sites["here"] = &model.Site{Want: model.Want{App: "shop", Location: "here", Generation: 1, Routes: []model.Route{route}}}
	job := model.Job{Ticket: model.Ticket{App: model.NoApp, Location: "here", Kind: model.KindDrift}, Lane: model.LaneProbe}
	testenv.Check(t, testenv.Must(store.Campaign(t.Context(), "test")).Commit(t.Context(), model.Commit{
		Locations: map[string]*rollout.Location{"here": &here}, Changes: []model.Change{{App: app, Wants: []string{"here"}}}, Issued: []model.Job{job},
	}))

	answered := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, at := range []time.Time{answered, answered.Add(time.Minute)} {
		down.Store(at.After(answered))
		if _, err := w.drift(t.Context(), model.Assignment{Job: job, Location: here, ClaimedAt: at}); (err != nil) != down.Load() {
			t.Fatalf("the check at %v ended with the error %v", at, err)
		}
		seen := testenv.Must(store.Sightings(t.Context(), []model.Loaded{{App: app}}))[model.SiteKey{App: "shop", Location: "here"}]
		if len(seen) != 1 || !seen[0].At.Equal(answered) {
			t.Fatalf("after the check at %v the routes are %+v, want one that was read at %v", at, seen, answered)
		}
	}
}
