package integration

import (
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/internal/testenv/cluster"
	"github.com/tidegate/tidegate/rollout"
)

func TestOneCommitGoesInWavesAndAFailureInTheSecondTakesBothBack(t *testing.T) {
	t.Parallel()
	sys, first, second := watchingSystem(t), cluster.Shared(t, 0), cluster.Shared(t, 1)
	namespace := first.Namespace(t, second)
	eu, us := emptyTeam(sys, "eu-1", first, namespace, ingressNginx), emptyTeam(sys, "us-1", second, namespace, gatewayAPI)
	us.replicas, us.forced = 3, true
	both, began := []*team{eu.start(), us.start()}, time.Now()
	sys.submit(eu.location(), us.location(), eu.app("eu-1, us-1", "strategy: {waves: [[eu-1], [us-1]], steps: [{traffic: 20, approval: true}]}"))
	eu.rests("v1")
	us.rests("v1")

	us.commit("v2")
	eu.commit("v2")
	sys.awaitGate("v2", 1, 1)
	eu.splits(split{"v1": 80, "v2": 20})
	us.stands(rollout.DeploymentPaused, "v1", "v2")
	testenv.Check(t, us.hasPods("v2", 0))
	sys.run("approve", "shop").exits(0)
	sys.awaitGate("v2", 2, 1)
	eu.splits(split{"v2": 100})
	us.splits(split{"v1": 80, "v2": 20})
	us.sicken("v2")
	mentions(t, sys.await("shop", "v2", rollout.PhaseRolledBack, "").Message, "health", "us-1")
	for _, m := range both {
		m.stands(rollout.DeploymentRejected, "v1", "v2")
		m.onlyRuns("v1")
		m.insideGets(began, "v1")
	}
	sys.onPageOfShop(t, "followed", func(b *browser) {
		b.sees(cardOf("Followed Deployments"), namespace+"/shop", "eu-1", "v1 v2 Rejected", "Git and the cluster differ")
		b.sees(`tr[data-key="health us-1"]`, "Fail", "status 500")
	})

	// The mended commit is late in reaching the second cluster.
	eu.commit("v3")
	sys.passGates("v3", 1, 1)
	sys.await("shop", "v3", rollout.PhaseProgressing, "WaitingForChange")
	us.splits(split{"v1": 100})
	us.commit("v3")
	sys.awaitGate("v3", 2, 1)
	sys.run("approve", "shop").exits(0)
	for _, m := range both {
		m.rests("v3")
		m.stopClients()
	}
	if sys.runs() != 3 {
		t.Errorf("adoption and two commits have made %d runs", sys.runs())
	}
}
