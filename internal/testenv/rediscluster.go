package testenv

import (
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// tidegateSlot is the slot of the hash tag {0}.
const tidegateSlot = "13907"

// RedisCluster is three primaries, and a replica of the one that has Tidegate's slot at first.
type RedisCluster struct {
	Owner, Replica, Second, Third *Server

	t   testing.TB
	cli []string
}

// StartRedisCluster starts one whose default user has the password "admin". With a certificate, it speaks only TLS.
func StartRedisCluster(t testing.TB, certificate *Certificate, args ...string) *RedisCluster {
	t.Helper()
	c := &RedisCluster{t: t, cli: []string{"-e", "--no-auth-warning", "-a", "admin"}}
	if certificate != nil {
		c.cli = append(c.cli, "--tls", "--cacert", certificate.Cert, "--cert", certificate.Cert, "--key", certificate.Key)
	}
	buses := map[*Server]string{}
	for _, node := range []**Server{&c.Owner, &c.Replica, &c.Second, &c.Third} {
		_, bus, _ := net.SplitHostPort(FreeAddress(t))
		own := append([]string{
			"--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-node-timeout", "2000",
			"--requirepass", "admin", "--masterauth", "admin", "--repl-diskless-sync-delay", "0", "--repl-ping-replica-period", "1",
		}, args...)
		if certificate == nil {
			*node = Redis(t, own...)
		} else {
			*node = RedisTLS(t, *certificate, append(own, "--tls-cluster", "yes", "--tls-replication", "yes")...)
		}
		c.Do(*node, "CLUSTER", "SET-CONFIG-EPOCH", fmt.Sprint(len(buses)+1))
		for other, bus := range buses {
			host, port, _ := net.SplitHostPort(other.Address)
			c.Do(*node, "CLUSTER", "MEET", host, port, bus)
		}
		buses[*node] = bus
	}
	c.Do(c.Second, "CLUSTER", "ADDSLOTSRANGE", "0", "4999")
	c.Do(c.Third, "CLUSTER", "ADDSLOTSRANGE", "5000", "9999")
	c.Do(c.Owner, "CLUSTER", "ADDSLOTSRANGE", "10000", "16383")
	c.await(c.Replica, "10000-16383", "CLUSTER", "NODES")
	c.Do(c.Replica, "CLUSTER", "REPLICATE", c.id(c.Owner))
	for node := range buses {
		c.await(node, "cluster_state:ok", "CLUSTER", "INFO")
		c.await(node, c.id(c.Replica), "CLUSTER", "SLOTS")
	}
	return c
}

// Do runs a command on a node as its administrator.
func (c *RedisCluster) Do(node *Server, command ...string) string {
	c.t.Helper()
	host, port, _ := net.SplitHostPort(node.Address)
	output, err := exec.Command(Program(c.t, "redis-cli"), slices.Concat(c.cli, []string{"-h", host, "-p", port}, command)...).CombinedOutput()
	if err != nil {
		c.t.Fatalf("%q: %v: %s", command, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (c *RedisCluster) id(node *Server) string { return c.Do(node, "CLUSTER", "MYID") }

func (c *RedisCluster) await(node *Server, phrase string, command ...string) {
	c.t.Helper()
	Eventually(c.t, func() error {
		if reply := c.Do(node, command...); !strings.Contains(reply, phrase) {
			return fmt.Errorf("%q is missing from the reply to %q:\n%s", phrase, command, reply)
		}
		return nil
	})
}

// AwaitFailover waits until the replica has taken over.
func (c *RedisCluster) AwaitFailover() {
	c.t.Helper()
	c.await(c.Replica, "role:master", "INFO", "replication")
	for _, node := range []*Server{c.Replica, c.Second, c.Third} {
		c.await(node, "cluster_state:ok", "CLUSTER", "INFO")
	}
}

// BeginMove moves one key of Tidegate's slot as a resharding does, and returns what moves the rest.
func (c *RedisCluster) BeginMove(from, to *Server, firstKey string) (finish func()) {
	c.t.Helper()
	host, port, _ := net.SplitHostPort(to.Address)
	migrate := func(keys ...string) {
		c.Do(from, append([]string{"MIGRATE", host, port, "", "0", "10000", "AUTH", "admin", "KEYS"}, keys...)...)
	}
	c.Do(to, "CLUSTER", "SETSLOT", tidegateSlot, "IMPORTING", c.id(from))
	c.Do(from, "CLUSTER", "SETSLOT", tidegateSlot, "MIGRATING", c.id(to))
	migrate(firstKey)
	return func() {
		c.t.Helper()
		migrate(append(strings.Fields(c.Do(from, "CLUSTER", "GETKEYSINSLOT", tidegateSlot, "10000")), firstKey)...)
		for _, node := range []*Server{to, from} {
			c.Do(node, "CLUSTER", "SETSLOT", tidegateSlot, "NODE", c.id(to))
		}
	}
}
