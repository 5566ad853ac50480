package status

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

// Servers is what a process finds when it looks at Redis and NATS.
type Servers struct {
	// RedisErr is why the state cannot be read or written, if it cannot.
	RedisErr error
	// NATSConnected must be true for NATSVersion, NATSWarnings and Streams to mean anything.
	NATSConnected bool
	NATSVersion   string
	// NATSErr is why NATS cannot be used although it is connected, if it cannot.
	NATSErr error
	// Each warning has the form "cause: fix".
	RedisWarnings, NATSWarnings []string
	Streams                     []rollout.Finding
}

// Doctor returns all findings. The installation is left out if Redis cannot be used:
// no process can then renew its place, so all would seem to be gone.
func Doctor(servers Servers, in Installation) []rollout.Finding {
	if servers.RedisErr != nil {
		return append([]rollout.Finding{servers.redisDown()}, servers.nats()...)
	}
	redis := fromWarnings("redis", servers.RedisWarnings, "It has an append-only file, and evicts nothing.")
	return slices.Concat(redis, servers.nats(), in.Findings())
}

func (s Servers) redisDown() rollout.Finding {
	if trouble, known := errors.AsType[*model.Trouble](s.RedisErr); known {
		return rollout.Finding{
			Check: "redis", Status: rollout.FindingBroken, Fix: sentence(trouble.Fix),
			Message: sentence(trouble.What) + " Nothing is judged or rolled back, and the leader, pools, routers and jobs are unchecked.",
		}
	}
	return rollout.Finding{
		Check: "redis", Status: rollout.FindingBroken,
		Message: fmt.Sprintf("The state cannot be used, so the leader, pools, routers and jobs are unchecked: %v.", s.RedisErr),
		Fix:     sentence(mendRedis) + " Routers stay as they are until then.",
	}
}

func (s Servers) nats() []rollout.Finding {
	if !s.NATSConnected {
		return []rollout.Finding{{
			Check: "nats", Status: rollout.FindingBroken, Message: "NATS is not connected, so the streams are unchecked.",
			Fix: sentence(model.ErrNATSAway.Fix) + " Routers stay as they are until then.",
		}}
	}
	broken := rollout.Finding{Check: "nats", Status: rollout.FindingBroken}
	switch trouble, known := errors.AsType[*model.Trouble](s.NATSErr); {
	case s.NATSErr == nil, known && trouble.Fix == "" && len(s.Streams) > 0: // The stream that it is about tells of it.
		return append(fromWarnings("nats", s.NATSWarnings, "Version "+s.NATSVersion+", with JetStream."), s.Streams...)
	case known && trouble.Fix == "":
		broken.Message, broken.Fix = sentence(trouble.What), "`tidegate doctor` says how to mend it."
	case known:
		broken.Message, broken.Fix = sentence(trouble.What)+" Requests and events cannot be stored.", sentence(trouble.Fix)
	default:
		broken.Message, broken.Fix = sentence(s.NATSErr.Error()), sentence(mendNATS)
	}
	return append([]rollout.Finding{broken}, s.Streams...)
}

// fromWarnings turns texts of the form "cause: fix" into findings.
func fromWarnings(check string, texts []string, otherwise string) []rollout.Finding {
	if len(texts) == 0 {
		return []rollout.Finding{{Check: check, Status: rollout.FindingOK, Message: otherwise}}
	}
	var findings []rollout.Finding
	for _, text := range texts {
		at := strings.LastIndex(text, ": ")
		cause, fix := text[:at], text[at+len(": "):]
		findings = append(findings, rollout.Finding{
			Check: check, Status: rollout.FindingWarning, Message: sentence(cause), Fix: sentence(fix),
		})
	}
	return findings
}

func sentence(clause string) string { return strings.ToUpper(clause[:1]) + clause[1:] + "." }
