package integration

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

func TestARolloutGoesOnInARedisClusterThroughAFailoverAMoveAndARestore(t *testing.T) {
	t.Parallel()
	own, nats := testenv.NewCertificate(t), testenv.NATS(t)
	c := testenv.StartRedisCluster(t, &own)
	for _, node := range []*testenv.Server{c.Owner, c.Replica, c.Second, c.Third} {
		for _, name := range []string{"tidegate", "worker", "backup", "restore"} {
			c.Do(node, append(append([]string{"ACL", "SETUSER"}, strings.Fields(manualRedisUser(t, name))[1:]...), "+cluster|slots")...)
		}
	}
	as := func(user string, node *testenv.Server, args ...string) []string {
		return append(args, "--redis", asUser(user, node), "--redis-ca", own.Cert, "--redis-cert", own.Cert, "--redis-key", own.Key)
	}
	// The scheduler is told only of the node that will die, and the worker of one that has no key of Tidegate's.
	sys := standalone(t, as("tidegate", c.Owner, "serve", "--role", "api,scheduler", "--nats", nats.URL, "--drift-interval", "200ms")...)
	standalone(t, as("worker", c.Second, "serve", "--role", "worker", "--nats", nats.URL)...)
	rollsOutAcross(t, sys, func() {
		c.Owner.Kill()
		c.AwaitFailover()
		doctorFinds(sys, 0)

		finish := c.BeginMove(c.Replica, c.Third, "tidegate:{0}:app:shop")
		sys.run("doctor").exits(1, "is moving", "--cluster fix")
		finish()
		c.Do(c.Third, "SCRIPT", "FLUSH")
		doctorFinds(sys, 0)

		file := filepath.Join(t.TempDir(), "backup")
		sys.run(as("backup", c.Second, "backup", "--out", file)...).exits(0, "apps: 1, locations: 1")
		sys.run(as("restore", c.Replica, "restore", "-f", file, "--force")...).exits(0)
		sys.run(as("restore", c.Second, "restore", "--confirm")...).exits(0, "Confirmed")
		sys.await("shop", "v2", rollout.PhasePaused, "")
	})
	for _, node := range []*testenv.Server{c.Replica, c.Second, c.Third} {
		if log := c.Do(node, "ACL", "LOG"); log != "" {
			t.Errorf("the manual's ACL refused something:\n%s", log)
		}
	}
}
