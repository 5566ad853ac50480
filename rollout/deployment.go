package rollout

import "time"

// DeploymentWorkload is a team's own Deployment. Each change of its pod template is a rollout. Only an App can have one.
type DeploymentWorkload struct {
	// Name is the Deployment's name.
	Name string `json:"name"`
}

// DeploymentPhase is how a followed Deployment stands against its own pod template.
type DeploymentPhase string

// The phases of a followed Deployment.
const (
	// DeploymentServing means that its pods are those of its template, and that nothing is under way.
	DeploymentServing     DeploymentPhase = "Serving"
	DeploymentProgressing DeploymentPhase = "Progressing"
	DeploymentPaused      DeploymentPhase = "Paused"
	DeploymentBlocked     DeploymentPhase = "Blocked"
	// DeploymentRejected means that its template does not serve, and is not on its way.
	DeploymentRejected DeploymentPhase = "Rejected"
)

// DeploymentStatus is the state of a followed Deployment in one location.
type DeploymentStatus struct {
	Location    string          `json:"location"`
	Environment string          `json:"environment,omitempty"`
	Namespace   string          `json:"namespace"`
	Name        string          `json:"name"`
	Phase       DeploymentPhase `json:"phase"`
	// Reason is a name for programs; Message is a sentence for people.
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Serving is the version that the Deployment's Services lead to, and Git that of its pod template.
	Serving string `json:"serving,omitempty"`
	Git     string `json:"git,omitempty"`
	// ReadAt is when a worker last looked at it.
	ReadAt time.Time `json:"readAt,omitzero"`
}
