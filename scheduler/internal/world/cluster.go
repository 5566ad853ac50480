package world

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/model"
)

// Cluster has one location's followed Deployment. Its namespace is named as the location, and the health of its pods goes by their image's tag.
type Cluster struct {
	// Mode is RouterUp, RouterDown, or RouterRefusing, in which it starts no canary.
	Mode Mode
	// Paused means that the Deployment is followed. Git is its template, and Home that of its own pods.
	Paused    bool
	Git, Home model.Template
	Replicas  int

	world    *World
	location string
	// front is what the team's Service leads to.
	front      model.Template
	canaries   map[string]*canary
	generation int64
	edits      int
	widened    bool
}

type canary struct {
	model.Canary
	readyAt time.Time
}

// Cluster returns a location's cluster.
func (w *World) Cluster(location string) *Cluster {
	if w.clusters[location] == nil {
		w.clusters[location] = &Cluster{Mode: RouterUp, Replicas: 10, world: w, location: location, canaries: map[string]*canary{}}
	}
	return w.clusters[location]
}

// Sync gives the Deployment a template with an image's tag and some settings. No two clusters have quite the same.
func (c *Cluster) Sync(tag, settings string) {
	hash := model.ShortHash([]byte(c.location + tag + settings))
	c.Git = model.Template{Digest: hash, Hash: hash, Label: tag, Images: []string{"registry." + c.location + "/shop:" + tag}}
	if !c.Paused {
		c.Roll()
	}
	c.Edit()
}

// Roll unpauses the Deployment, and has Kubernetes replace all its pods before anyone notices.
func (c *Cluster) Roll() {
	if c.Paused = false; c.Home.Digest != c.Git.Digest {
		c.Home = c.Git
		c.Home.Hash = model.ShortHash([]byte(c.Git.Hash)) // Kubernetes has hashes of its own.
	}
	c.front = c.Home
	c.Edit()
}

// Widen is a forced sync, which puts the team's Service back as Git has it.
func (c *Cluster) Widen() {
	c.widened = true
	c.Edit()
}

// Edit is any change that a worker's informer sees.
func (c *Cluster) Edit() {
	c.edits++
	if w := c.world; w.term != nil {
		w.term.leader.Edited(c.location, "")
		w.After(0, w.wakeLeader)
	}
}

func (c *Cluster) mark() string { return fmt.Sprint(c.edits) }

// Behind returns the template of the pods that a Service leads to. It is zero if there are none.
func (c *Cluster) Behind(service string) model.Template {
	_, hash, isCanary := strings.Cut(service, "-")
	if !isCanary {
		hash = c.front.Hash
	}
	switch found := c.canaries[hash]; {
	case found != nil && (!found.readyAt.After(c.world.Now()) || hash == c.Home.Hash):
		return found.Template
	case !isCanary && hash == c.Home.Hash:
		return c.Home
	}
	return model.Template{}
}

// String says which pods run, and which of them the team's Service leads to.
func (c *Cluster) String() string {
	name := func(t model.Template) string { return cmp.Or(t.Version, t.Label) }
	parts := []string{fmt.Sprintf("%s has %s, its Service leads to %s", c.location, name(c.Home), name(c.front))}
	for _, hash := range sortedKeys(c.canaries) {
		parts = append(parts, fmt.Sprintf("canary %s has %d", name(c.canaries[hash].Template), c.canaries[hash].Replicas))
	}
	if !c.Paused {
		parts = append(parts, "unpaused")
	}
	return strings.Join(parts, ", ")
}

// Canaries counts them.
func (c *Cluster) Canaries() int { return len(c.canaries) }

func (c *Cluster) carryOut(order model.FollowOrder) model.Result {
	switch {
	case c.Mode == RouterDown:
		return model.Result{Fault: model.Faultf(model.Retry, model.ReasonClusterUnreachable, "the API server did not answer")}
	case order.Generation < c.generation:
		return model.Result{Fault: &model.Fault{Class: model.Wait, Reason: model.ReasonStateBehindRouter, RouterGeneration: c.generation}}
	}
	before := c.String()
	report := &model.FollowReport{Git: c.Git, Replicas: c.Replicas, Mark: c.mark(), Ports: map[string]int{order.Routes[0].Name: 80}, Canaries: map[string]model.WorkloadReport{}}
	if c.widened && len(c.canaries) > 0 {
		report.Leaks = []model.Leak{{Service: order.Routes[0].StableService, For: time.Second}}
	}
	c.generation, c.widened = order.Generation, false
	switch {
	case order.Release && (!c.Paused || c.Git.Digest == order.Serving.Digest && c.Home.Hash == order.Serving.Hash):
		c.Paused, c.generation, report.Released = false, 0, true
		clear(c.canaries)
	case c.Git.Digest == "":
		report.Refusal = model.Faultf(model.Stop, model.ReasonDeploymentNotFound, "there is no Deployment")
	case c.Home.Hash != order.Serving.Hash && c.canaries[order.Serving.Hash] == nil:
		c.Paused, c.front, report.Running = true, c.Home, c.Home
	default:
		c.Paused = true
		c.follow(order, report)
	}
	if report.Front = c.front.Hash; c.String() != before {
		c.world.OnCluster(c)
	}
	return model.Result{Follow: report}
}

func (c *Cluster) follow(order model.FollowOrder, report *model.FollowReport) {
	c.front = order.Serving
	if order.HandOver {
		c.Home = order.Serving
		maps.DeleteFunc(c.canaries, func(hash string, _ *canary) bool {
			return !slices.ContainsFunc(order.Canaries, func(wanted model.Canary) bool { return wanted.Hash == hash })
		})
	}
	for _, wanted := range order.Canaries {
		if c.canaries[wanted.Hash] == nil && c.Mode == RouterRefusing && !wanted.Urgent {
			report.Refusal = model.Faultf(model.Stop, model.ReasonCannotFollow, "a Service is shared")
			continue
		}
		running := cmp.Or(c.canaries[wanted.Hash], &canary{readyAt: c.world.Now().Add(time.Second)})
		running.Canary, c.canaries[wanted.Hash] = wanted, running
		if running.readyAt.After(c.world.Now()) {
			report.Busy = true
		} else {
			report.Canaries[wanted.Hash] = model.WorkloadReport{Ready: wanted.Replicas}
		}
	}
}

func (a *attempt) followDeployment() {
	a.then(StepWrite, func() {
		// A worker stops once its claim is lost.
		if a.claimed(a.ticket) {
			a.finish(a.Cluster(a.ticket.Location).carryOut(*a.Job.Follow))
		} else {
			a.end()
		}
	})
}
