package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/testenv"
)

func TestTheStartOnKubernetesWorksAsWritten(t *testing.T) {
	t.Parallel()
	address := testenv.FreeAddress(t)
	sys := &system{cli: cli{t: t}, apiURL: "http://" + address}
	m := &move{team: newTeam(sys, gatewayAPI).start(), dir: t.TempDir()}
	testenv.Check(t, os.WriteFile(filepath.Join(m.dir, "kubeconfig"), testenv.Must(os.ReadFile(m.cluster.Kubeconfig)), 0o600))

	// The test has a namespace of its own, and less time than a reader.
	page := strings.NewReplacer("-n shop", "-n "+m.namespace, "namespace: shop", "namespace: "+m.namespace, "hold: 30s", "hold: 1s", "{gatewayAPI: {}}", "{gatewayAPI: {}, settle: 1s}").
		Replace(string(testenv.Must(os.ReadFile("../docs/start-kubernetes.md"))))
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```\\s*(?:```text\n(.*?)\n```)?").FindAllStringSubmatch(page, -1)
	if len(blocks) != 8 {
		t.Fatalf("the page has %d scripts, and this test runs 8", len(blocks))
	}
	server := exec.Command("sh", "-ec", blocks[0][1])
	server.Env = cleanEnvironment("PATH="+filepath.Dir(binary), "TIDEGATE_LISTEN="+address)
	awaitReady(t, testenv.Start(t, server), sys.apiURL)

	// Each block has a shell of its own here, so each is given the page's functions.
	functions := strings.Join(regexp.MustCompile(`(?m)^\w+\(\) \{.*\n`).FindAllString(page, -1), "")
	next := func() {
		t.Helper()
		blocks = blocks[1:]
		commands, shown := blocks[0][1], blocks[0][2]
		if output, err := m.try(functions + commands); err != nil || !strings.Contains(string(output), shown) {
			t.Fatalf("%sshould print %q, and gave %v:\n%s", commands, shown, err, output)
		}
	}
	go m.keepSick("v3")

	first := m.cluster.Pods(m.namespace, "v1")
	next() // adopts
	m.stillHas("v1", first)
	next() // changes the image
	next() // waits at the gate
	m.splits(split{"v1": 50, "v2": 50})
	next() // approves
	m.follows(split{"v2": 100}, 30)
	second := m.cluster.Pods(m.namespace, "v2")
	next() // sends v3
	m.follows(split{"v2": 100}, 30)
	next() // reverts
	next() // releases
	if paused := nested(m.get("apps/v1", "Deployment", "shop"), "spec", "paused"); paused != nil {
		t.Errorf("the Deployment has paused: %v", paused)
	}
	m.awaitPods("v1", 0)
	m.stillHas("v2", second)
	m.stopClients()
}

// keepSick sickens a version's pods as they start, until the test ends.
func (m *team) keepSick(version string) {
	for ticks := time.Tick(100 * time.Millisecond); m.t.Context().Err() == nil; <-ticks {
		m.sicken(version)
	}
}
