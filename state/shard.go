package state

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// surveyInterval is how often a cluster is asked for its nodes, which a managed service replaces one by one.
const surveyInterval = 10 * time.Second

// shard knows which server has Tidegate's keys. Outside a cluster that is always the URL's. In a cluster they
// share one slot, so one node has them all, and any other names it.
type shard struct {
	// open makes the client of another node. It is nil behind Sentinels.
	open func(address string) *redis.Client
	// seeds are the addresses in the URL.
	seeds []string

	mu      sync.Mutex
	clients map[string]*redis.Client
	current string
	// known are the seeds, and then the nodes of the last survey.
	known      []string
	surveyedAt time.Time
	// alone means that the server is in no cluster.
	alone, closed bool
	// blind is why a cluster did not name its nodes.
	blind error
}

func newShard(first *redis.Client, open func(address string) *redis.Client, others ...string) *shard {
	address := first.Options().Addr
	seeds := append([]string{address}, others...)
	return &shard{open: open, seeds: seeds, known: seeds, current: address, clients: map[string]*redis.Client{address: first}, alone: open == nil}
}

// node returns the server to ask now.
func (s *shard) node() (address string, client *redis.Client) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clients[s.current] == nil {
		if s.clients[s.current] = s.open(s.current); s.closed {
			s.clients[s.current].Close()
		}
	}
	return s.current, s.clients[s.current]
}

// follow takes one node's word that another has the keys.
func (s *shard) follow(from, to string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open != nil {
		s.current, s.alone = beside(from, to), false
	}
}

// beside completes an address with no host, by which a node means its own.
func beside(node, address string) string {
	if host, port, err := net.SplitHostPort(address); err == nil && host == "" {
		host, _, _ = net.SplitHostPort(node)
		return net.JoinHostPort(host, port)
	}
	return address
}

// leave turns from a node that has failed to the next, which names the new primary once there is one.
// A node that is frozen does not hold the search up for good, since each turn goes one further.
func (s *shard) leave(address string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for tries := len(s.known); tries > 0 && s.current == address; tries-- {
		s.known = append(slices.Clone(s.known[1:]), s.known[0])
		s.current = s.known[0]
	}
}

// survey learns the nodes from one that has just answered, if it is time to.
func (s *shard) survey(ctx context.Context, address string, client *redis.Client) {
	s.mu.Lock()
	due := !s.alone && time.Since(s.surveyedAt) >= surveyInterval
	if due {
		s.surveyedAt = time.Now()
	}
	s.mu.Unlock()
	if !due {
		return
	}
	nodes, err := nodesOf(ctx, address, client)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case errors.Is(err, errNoCluster):
		s.alone = true
	case isReply(err):
		s.blind = err
	case err != nil:
		s.surveyedAt = time.Time{}
	default:
		s.blind, s.known = nil, slices.Compact(slices.Sorted(slices.Values(append(nodes, s.seeds...))))
		for address, client := range s.clients {
			if address != s.current && !slices.Contains(s.known, address) {
				client.Close()
				delete(s.clients, address)
			}
		}
	}
}

var errNoCluster = errors.New("the server is in no cluster: leave the addr parameters out, or add master_name if they name Sentinels")

// inCluster asks with HELLO, which every user may, so that a server outside a cluster logs no refusal.
func inCluster(ctx context.Context, process func(context.Context, redis.Cmder) error) error {
	hello := redis.NewMapStringInterfaceCmd(ctx, "HELLO")
	if err := process(ctx, hello); err != nil && !isReply(err) {
		return err
	}
	if hello.Val()["mode"] != "cluster" {
		return errNoCluster
	}
	return nil
}

func nodesOf(ctx context.Context, address string, client *redis.Client) (nodes []string, err error) {
	if err := inCluster(ctx, client.Process); err != nil {
		return nil, err
	}
	slots, err := client.ClusterSlots(ctx).Result() //nolint:staticcheck // Unlike SHARDS, it names each node just as MOVED does.
	for _, slot := range slots {
		for _, node := range slot.Nodes {
			nodes = append(nodes, beside(address, node.Addr))
		}
	}
	return nodes, err
}

// isReply tells an error that Redis sent from one of the network.
func isReply(err error) bool {
	_, is := errors.AsType[redis.Error](err)
	return is
}

func (s *shard) warnings() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.blind == nil {
		return nil
	}
	return []string{fmt.Sprintf("The Redis cluster did not name its nodes (%v), so only those in the URL can tell of a failover: add `+cluster|slots` to the user's ACL", s.blind)}
}

func (s *shard) close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for _, client := range s.clients {
		err = errors.Join(err, client.Close())
	}
	return err
}
