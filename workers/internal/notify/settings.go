package notify

import (
	"fmt"
	"path"
	"slices"

	"github.com/tidegate/tidegate/internal/document"
	"github.com/tidegate/tidegate/internal/outbound"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/settingsfile"
	"github.com/tidegate/tidegate/rollout"
)

const (
	maxDestinations = 100
	defaultRetries  = 10
	mostRetries     = 1000
)

// quietEvents are sent where none are named: how a rollout ended, and what needs a person.
var quietEvents = []string{
	string(rollout.EventRolloutCompleted), string(rollout.EventRolloutRolledBack), string(rollout.EventRolloutKilled),
	string(rollout.EventRolloutPaused), string(rollout.EventRolloutBlocked), string(rollout.EventRolloutWarning), string(rollout.EventJobDead),
	string(rollout.EventRouterUnhealthy), string(rollout.EventRouterCleared), string(rollout.EventRequestsLost), string(rollout.EventEventsDropped),
	string(rollout.EventShipWaiting), string(rollout.EventShipCompleted), string(rollout.EventShipStopped),
}

var knownEvents = slices.Concat(quietEvents, []string{
	string(rollout.EventRequestAccepted), string(rollout.EventRequestRejected), string(rollout.EventWaveStarted),
	string(rollout.EventStepReached), string(rollout.EventCheckFailed), string(rollout.EventDriftRepaired),
	string(rollout.EventWeightsReached), string(rollout.EventWeightsDropped), string(rollout.EventRolloutResumed),
	string(rollout.EventRolloutRollingBack), string(rollout.EventRolloutSuperseded),
	string(rollout.EventEndpointsChanged), string(rollout.EventEndpointsDropped),
})

type settings struct {
	Destinations []Destination `json:"destinations"`
}

// Destination is somewhere that events are sent. Exactly one of Webhook and Slack is set.
type Destination struct {
	// Name identifies its place in the event stream.
	Name string   `json:"name"`
	Apps []string `json:"apps,omitempty"`
	// Events are types, in which * stands for any text.
	Events     []string     `json:"events,omitempty"`
	MaxRetries *int         `json:"maxRetries,omitempty"`
	Webhook    *webhook     `json:"webhook,omitempty"`
	Slack      *slack       `json:"slack,omitempty"`
	TLS        *rollout.TLS `json:"tls,omitempty"`
}

func (d Destination) wants(event rollout.Event) bool {
	patterns := d.Events
	if len(patterns) == 0 {
		patterns = quietEvents
	}
	return (len(d.Apps) == 0 || slices.Contains(d.Apps, event.Data.App)) &&
		slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, string(event.Type)) })
}

func matches(pattern, kind string) bool {
	matched, _ := path.Match(pattern, kind) // A malformed pattern matches nothing, and is refused for that.
	return matched
}

func (d Destination) retries() int {
	if d.MaxRetries == nil {
		return defaultRetries
	}
	return *d.MaxRetries
}

// Read returns a file's destinations. It also tries their secrets, so that a mistake shows at the start and not at the first failure.
func Read(file string) ([]Destination, error) {
	read, err := settingsfile.Read(file, func(data []byte) (settings, []rollout.Problem) { return document.ParseSettings(data, validate) })
	if err != nil {
		return nil, err
	}
	return read.Destinations, nil
}

func validate(s settings) (problems []rollout.Problem) {
	if len(s.Destinations) > maxDestinations {
		return []rollout.Problem{{Field: "destinations", Message: fmt.Sprintf("there are more than the limit of %d: remove some", maxDestinations)}}
	}
	for i, d := range s.Destinations {
		addf := func(field, format string, args ...any) {
			problems = append(problems, rollout.Problem{Field: problem.Item("destinations", i) + field, Message: fmt.Sprintf(format, args...)})
		}
		if slices.ContainsFunc(s.Destinations[:i], func(earlier Destination) bool { return earlier.Name == d.Name }) {
			addf(".name", "%s is used twice: give each destination its own name", problem.Quote(d.Name))
		}
		d.validate(addf)
	}
	return problems
}

func (d Destination) validate(addf func(field, format string, args ...any)) {
	const notALabel = "%s is not a name: use up to 63 lower-case letters, digits and hyphens"
	if !problem.IsLabel(d.Name) {
		addf(".name", notALabel, problem.Quote(d.Name))
	}
	for i, app := range d.Apps {
		if !problem.IsLabel(app) {
			addf(problem.Item(".apps", i), notALabel, problem.Quote(app))
		}
	}
	for i, pattern := range d.Events {
		if !slices.ContainsFunc(knownEvents, func(kind string) bool { return matches(pattern, kind) }) {
			addf(problem.Item(".events", i), "unknown event type %s: %s", problem.Quote(pattern), problem.Suggest(pattern, knownEvents))
		}
	}
	if d.retries() < 0 || d.retries() > mostRetries {
		addf(".maxRetries", "must be from 0 to %d", mostRetries)
	}
	if _, err := outbound.TLSConfig(d.TLS); err != nil {
		addf(".tls", "%v", err)
	}
	switch {
	case (d.Webhook == nil) == (d.Slack == nil):
		addf("", "give exactly one of webhook and slack")
	case d.Slack != nil:
		if _, err := d.Slack.address(); err != nil {
			addf(".slack", "%v", err)
		}
	default:
		if !isHTTP(d.Webhook.URL) {
			addf(".webhook.url", "is not an http or https URL: write it like https://example.com/hook")
		}
		if _, err := d.Webhook.key(); err != nil {
			addf(".webhook", "%v", err)
		}
	}
}
