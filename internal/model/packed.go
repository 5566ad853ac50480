package model

import (
	"encoding/json"

	"github.com/tidegate/tidegate/rollout"
)

// PackFrom is the number of locations from which a run's jobs are packed. With fewer, copies cost less than another read.
const PackFrom = 10

// Shared is the long part of a run's document, with its variables unexpanded. It is stored once for all of the run's packed jobs.
type Shared struct {
	Checks    []rollout.Check       `json:"checks,omitempty"`
	Helm      *rollout.HelmWorkload `json:"helm,omitempty"`
	Manifests []rollout.Object      `json:"manifests,omitempty"`
}

// Packed is what a worker completes a job from, together with a Shared. The first release knows nothing of it,
// and finds a probe order with no checks, which measures nothing, or no workload order, which is a failure that is retried.
type Packed struct {
	// Number is that of the run whose Shared it needs, and Digest that of the Shared as it is stored.
	Number int    `json:"number"`
	Digest string `json:"digest"`
	// Hash is the value of ${hash}, where a Deployment is followed.
	Hash *string `json:"hash,omitempty"`
	// Checks are those of the ProbeOrder, and Endpoints has each of their lists once.
	Checks    []PackedCheck `json:"checks,omitempty"`
	Endpoints [][]string    `json:"endpoints,omitempty"`
	// Workload is the order, without its Source's chart or manifests.
	Workload *WorkloadOrder `json:"workload,omitempty"`
}

// PackedCheck is a CheckOrder without its Endpoints, and without its Check if that is Shared.
type PackedCheck struct {
	CheckOrder
	// Name is set for a check that is Shared.
	Name string `json:"name,omitempty"`
	// List is an index into Packed.Endpoints.
	List int `json:"list,omitempty"`
}

// Share gives a change's packed jobs their digests, and adds each Shared that they need and that is not known to be stored.
func (a *App) Share(c *Change) error {
	for _, job := range c.Issued {
		if job.Packed == nil {
			continue
		}
		number := job.Packed.Number
		if a.stored.digests[number] == "" {
			encoded, err := json.Marshal(sharedOf(a.Specs[number].Rollout))
			if err != nil {
				return err
			}
			if c.Shared == nil {
				c.Shared = map[int][]byte{}
			}
			a.stored.digests[number], c.Shared[number], c.weight = Digest(encoded), encoded, c.weight+len(encoded)
		}
		job.Packed.Digest = a.stored.digests[number]
	}
	return nil
}

func sharedOf(r rollout.Rollout) Shared {
	shared := Shared{Checks: r.Checks}
	if r.Workload != nil {
		shared.Helm, shared.Manifests = r.Workload.Helm, r.Workload.Manifests
	}
	return shared
}
