package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

// awaitOnlyKeys waits until just some keys in Redis have a word in their name or content.
// Answers to requests are left aside if they expire.
func (s *system) awaitOnlyKeys(word string, want ...string) {
	s.t.Helper()
	ctx, client := s.t.Context(), redis.NewClient(&redis.Options{Addr: s.redis.Address})
	defer client.Close()
	readers := map[string][]any{
		"none": {"GET"}, "string": {"GET"}, "hash": {"HGETALL"}, "set": {"SMEMBERS"}, "list": {"LRANGE", 0, -1}, "zset": {"ZRANGE", 0, -1},
	}
	slices.Sort(want)
	testenv.Eventually(s.t, func() error {
		var found []string
		for _, key := range testenv.Must(client.Keys(ctx, "*").Result()) {
			name, read := strings.TrimPrefix(key, "tidegate:{0}:"), readers[client.Type(ctx, key).Val()]
			if strings.HasPrefix(name, "answer:") && client.TTL(ctx, key).Val() > 0 {
				continue
			}
			if content := client.Do(ctx, slices.Insert(slices.Clone(read), 1, any(key))...).Val(); strings.Contains(name+fmt.Sprint(content), word) {
				found = append(found, name)
			}
		}
		slices.Sort(found)
		return expect(slices.Equal(found, want), "%s is in keys %v, want %v", word, found, want)
	})
}

// killedRecord is what stays of a killed shop: its record with its stamp, and the timer that deletes it.
var killedRecord = []string{"apps", "app:shop", "live:stamps", "timers"}

func TestKillLeavesOnlyTheRecord(t *testing.T) {
	t.Parallel()
	sys, shop, hook := runningSystem(t), newShop(t, "eu-1"), newHookRouter(t, "us-1")
	both := func(version, strategy string) string {
		return fmt.Sprintf("kind: Rollout\napp: shop\nversion: %s\nlocations: [eu-1, us-1]\nroutes: [{endpoints: [%q]}]\n%s",
			version, shop.backend(shop.sites[0], version).Address, strategy)
	}
	sys.apply(append(shop.locations(), hook.location(), both("v1", ""))...).exits(0)
	sys.submit(both("v2", holdAtForty))
	sys.await("shop", "v2", rollout.PhaseProgressing, "Holding")
	sys.run("kill", "shop").exits(1, "--yes")
	shop.serves("v2", 40)

	sys.run("kill", "shop", "--yes").exits(0)
	sys.await("shop", "v1", rollout.PhaseKilled, "")
	sys.await("shop", "v2", rollout.PhaseKilled, "")
	sys.awaitOnlyKeys("shop", killedRecord...)
	for _, url := range []string{shop.sites[0].haproxy.URL, hook.front} {
		if answers := testenv.Sample(url, 20); len(answers.Failures()) != 20 {
			t.Errorf("%s still answers: %v", url, answers.Versions())
		}
	}
	for name, server := range shop.sites[0].haproxy.Servers(t, "shop") {
		if !strings.HasPrefix(server["status"], "MAINT") {
			t.Errorf("HAProxy's server %s is %s", name, server["status"])
		}
	}
	if routes := testenv.Must(fetch[[]hookRoute](hook.url + "/routes")); len(routes) > 0 {
		t.Errorf("the webhook router still has %v", routes)
	}
	sys.run("history", "shop").exits(0, "kill")
	sys.run("locations", "remove", "us-1").exits(0)
}

func TestReleaseLeavesTrafficAloneAndFreesTheLocation(t *testing.T) {
	t.Parallel()
	sys := runningSystem(t)
	router, release := hookedShop(sys)
	sys.apply(release.of("blog", "v1", "eu-1", "")).exits(0)
	sys.run("locations", "remove", "eu-1").exits(1, "blog", "shop")
	sys.run("release", "blog").exits(0)
	sys.awaitOnlyKeys("blog")
	router.has("blog", "v1=100")

	sys.submit(release.of("shop", "v2", "eu-1", holdAtForty))
	sys.await("shop", "v2", rollout.PhaseProgressing, "Holding")
	sys.run("release", "shop").exits(1, "has not finished")
	sys.apply(release.of("shop", "v2", "eu-1", atOnce)).exits(0)
	sys.run("locations", "remove", "eu-1").exits(1, "in use by shop")
	writes := router.writes.Load()
	sys.run("release", "shop").exits(0)
	sys.run("status", "shop").exits(1, "There is no app")
	sys.awaitOnlyKeys("shop")

	sys.run("locations", "remove", "eu-1").exits(0)
	sys.awaitOnlyKeys("eu-1")
	router.has("shop", "v2=100")
	if after := router.writes.Load(); after != writes {
		t.Errorf("the router got %d writes after the release", after-writes)
	}
}
