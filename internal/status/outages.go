package status

import (
	"slices"

	"github.com/tidegate/tidegate/rollout"
)

// Outages returns the doctor's findings about what is away: Redis, NATS, the leader or a pool's workers.
// It leaves out what only follows from another, and needs of the installation only its processes and locations.
func Outages(servers Servers, in Installation) []rollout.Finding {
	var findings []rollout.Finding
	if servers.RedisErr != nil {
		findings = append(findings, servers.redisDown())
	}
	findings = append(findings, servers.nats()...)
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
