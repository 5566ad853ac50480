package status

import (
	"slices"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

// Outages returns the doctor's findings about what is away: Redis, NATS, the leader or a pool's workers.
// It leaves out what only follows from another, and needs of the installation only its processes and locations.
func Outages(servers Servers, in Installation) []rollout.Finding {
	var findings []rollout.Finding
	if servers.RedisErr != nil {
		findings = append(findings, broken("redis", RedisTrouble(servers.RedisErr)))
	}
	if servers.NATSConnected {
		findings = append(findings, servers.nats()...)
	} else {
		findings = append(findings, broken("nats", model.ErrNATSAway))
	}
	if servers.RedisErr == nil {
		if in.Facts.Queue || !in.hasScheduler() {
			findings = append(findings, in.leader())
		}
		for _, pool := range in.pools() {
			findings = append(findings, poolFinding(pool.name, in.Facts.Workers[pool.name], pool.locations))
		}
	}
	return slices.DeleteFunc(findings, func(f rollout.Finding) bool { return f.Status == rollout.FindingOK })
}

func broken(check string, trouble *model.Trouble) rollout.Finding {
	return rollout.Finding{Check: check, Status: rollout.FindingBroken, Message: sentence(trouble.What), Fix: sentence(trouble.Fix)}
}
