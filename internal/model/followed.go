package model

import (
	"crypto/sha256"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/rollout"
)

// Followed is a team's own Deployment in one location, whose changes of template are the app's rollouts.
// "Git" stands for whatever writes that Deployment.
type Followed struct {
	Namespace string          `json:"namespace"`
	Name      string          `json:"name"`
	Routes    []FollowedRoute `json:"routes"`
	// Templates are those that have been given a version's name here, the oldest first.
	Templates []Template `json:"templates,omitempty"`
	// Served names the last few versions that have served here. The cluster keeps their templates, for a rollback.
	Served []string `json:"served,omitempty"`
	// Taken is the digest of the last template from Git that was acted on. Refusal says why that could not be rolled out.
	Taken   string `json:"taken,omitempty"`
	Refusal *Fault `json:"refusal,omitempty"`
	// Releasing means that the site is forgotten once the cluster is as Git describes it.
	Releasing bool `json:"releasing,omitempty"`

	// Order is the last that was issued, and Report the last answer, to that order or an earlier one.
	Order      FollowOrder  `json:"order"`
	Report     FollowReport `json:"report"`
	ReportedAt time.Time    `json:"reportedAt,omitzero"`
	// FrontSince is when Report.Front became what it is.
	FrontSince time.Time `json:"frontSince,omitzero"`
	// Edited means that someone has changed the Deployment or its Services since the last order was issued.
	Edited bool `json:"edited,omitempty"`
	// EditedTo is the mark that they were found with, if it is only one.
	EditedTo string `json:"editedTo,omitempty"`
	// Work is never dead: the cluster is looked at for as long as the Deployment is followed.
	Work Work `json:"work"`
	// Notice is how the Deployment stands, as users are told it.
	Notice Notice `json:"notice"`
}

// FollowedRoute is a route that leads to a followed Deployment, by a port of its stable Service.
type FollowedRoute struct {
	Name string `json:"name"`
	Anchor
	Port int `json:"port,omitempty"`
}

// Template is a pod template in one cluster.
type Template struct {
	// Digest stands for its content, and Hash is the pod-template-hash of its pods.
	Digest string `json:"digest"`
	Hash   string `json:"hash"`
	// Label is the name that it asks for, and Version the one that it was given.
	Label   string   `json:"label"`
	Version string   `json:"version,omitempty"`
	Images  []string `json:"images,omitempty"`
	// Restart means that it is an earlier one again, under another Hash, so that it gets new pods.
	Restart bool `json:"restart,omitempty"`
}

// Notice is what the Deployment's annotations and Events say.
type Notice struct {
	// For is the digest of the template from Git that it is about.
	For     string                  `json:"for,omitempty"`
	Phase   rollout.DeploymentPhase `json:"phase"`
	Reason  string                  `json:"reason"`
	Message string                  `json:"message"`
}

// FollowOrder is all that is wanted of a followed Deployment, its canaries and its Services.
type FollowOrder struct {
	// Generation rises with each change, so that a late order can be refused.
	Generation int64           `json:"generation"`
	Namespace  string          `json:"namespace"`
	Name       string          `json:"name"`
	Routes     []FollowedRoute `json:"routes"`
	// Serving is the template that the team's Services are to lead to. It is zero until what runs has been adopted.
	Serving Template `json:"serving,omitzero"`
	// HandOver means that routers have long left all other pods but the canaries', so Serving's may become the Deployment's own.
	HandOver bool     `json:"handOver,omitempty"`
	Canaries []Canary `json:"canaries,omitempty"`
	// Keep has the hashes of the templates to keep for a rollback.
	Keep    []string `json:"keep,omitempty"`
	Notice  Notice   `json:"notice"`
	Release bool     `json:"release,omitempty"`
	// Left is that of the last report, if no job has run since. It is only in a job's copy of the order.
	Left Revisions `json:"left,omitempty"`
}

// Canary asks for pods of a template beside the Deployment's own, with Services of their own.
type Canary struct {
	Template
	Replicas int `json:"replicas"`
	// Urgent marks the way back, which nothing may refuse.
	Urgent bool `json:"urgent,omitempty"`
}

// FollowReport is how a worker left a followed Deployment.
type FollowReport struct {
	// Git is the Deployment's template. It is zero if there is no Deployment.
	Git Template `json:"git,omitzero"`
	// Running is the template of the Deployment's pods, if that is not the order's Serving. Rolling means that Kubernetes is still replacing them.
	Running Template `json:"running,omitzero"`
	Rolling bool     `json:"rolling,omitempty"`
	// Front is the hash of the pods that the team's Services lead to.
	Front      string `json:"front,omitempty"`
	Replicas   int    `json:"replicas"`
	Autoscaled bool   `json:"autoscaled,omitempty"`
	// Ports has each route's port, if it could be found.
	Ports map[string]int `json:"ports,omitempty"`
	// StandIns means that the routes' own Services are steered, so the pods that serve are known by their stand-ins.
	StandIns bool `json:"standIns,omitempty"`
	// Canaries has an entry, by hash, for each that was ordered.
	Canaries map[string]WorkloadReport `json:"canaries,omitempty"`
	// Busy means that pods are starting or stopping, and that the order should be repeated soon.
	Busy bool `json:"busy,omitempty"`
	// Refusal says why the Deployment is not adopted, or a canary not started.
	Refusal *Fault `json:"refusal,omitempty"`
	// Leaks are the Services that were found leading to other pods than Serving's, and have been narrowed again.
	Leaks []Leak `json:"leaks,omitempty"`
	// Undone means that Kubernetes had begun to roll the Deployment, and that this was stopped and put back.
	Undone   bool `json:"undone,omitempty"`
	Released bool `json:"released,omitempty"`
	// Mark stands for the Deployment and its Services, so that a drift check can tell that they were edited.
	Mark string `json:"mark,omitempty"`
	// Left is how far the objects that Tidegate writes had come. A worker whose informers are behind that asks the API server.
	Left Revisions `json:"left,omitempty"`
}

// Revisions holds some objects' resource versions, by the start of their UIDs.
type Revisions map[string]string

// Leak is a Service that selected pods which it should not have, for at most some time.
type Leak struct {
	Service string        `json:"service"`
	For     time.Duration `json:"for"`
}

// FollowMark tells a drift check which Deployment an app follows, and how that was last left.
type FollowMark struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Mark      string `json:"mark"`
}

// Claim returns the name under which the Deployment is claimed for an app. No route has such a name.
func (f *Followed) Claim() string { return "Deployment " + f.Namespace + "/" + f.Name }

// NoteEdit takes in the mark that a drift check has found, or "" if that is unknown.
func (f *Followed) NoteEdit(mark string) {
	if f.Edited && f.EditedTo != mark {
		mark = ""
	}
	f.Edited, f.EditedTo = true, mark
	if f.Work.Attempt == 0 && f.Work.RetryAt.IsZero() {
		f.ForgetAnsweredEdit()
	}
}

// ForgetAnsweredEdit drops an edit if that is just how the last job left things. A check and a job may both see one change.
func (f *Followed) ForgetAnsweredEdit() {
	if f.EditedTo != "" && f.EditedTo == f.Report.Mark {
		f.Edited, f.EditedTo = false, ""
	}
}

// Template returns the one that has a version's name here, or nil.
func (f *Followed) Template(version string) *Template {
	if i := slices.IndexFunc(f.Templates, func(t Template) bool { return t.Version == version }); i >= 0 {
		return &f.Templates[i]
	}
	return nil
}

// Named returns the template from Git that has a digest, or nil if it has no name yet.
func (f *Followed) Named(digest string) *Template {
	for i, t := range slices.Backward(f.Templates) {
		if t.Digest == digest && !t.Restart {
			return &f.Templates[i]
		}
	}
	return nil
}

// ShortHash has the form of a pod-template-hash, which dashboards and relabelling rules rely on.
func ShortHash(content []byte) string {
	const alphabet, length = "bcdfghjklmnpqrstvwxz2456789", 10
	sum := sha256.Sum256(content)
	for i := range length {
		sum[i] = alphabet[int(sum[i])%len(alphabet)]
	}
	return string(sum[:length])
}

// StandIn names the Service that leads only to the pods that serve, where the team's own also leads to canaries.
func StandIn(stable string) string { return Suffixed(stable, "tidegate-serving") }

// Suffixed names an object that belongs to one template. It fits a Service's name.
func Suffixed(name, hash string) string {
	const most = 63
	if len(name)+1+len(hash) > most { // Two long names may begin alike.
		name = strings.TrimRight(name[:most-len(hash)-6], ".-") + "-" + ShortHash([]byte(name))[:4]
	}
	return name + "-" + hash
}
