package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tidegate/tidegate/internal/testenv"
)

func TestHealthNamesJetStreamsFullDiskUntilItIsMended(t *testing.T) {
	t.Parallel()
	disk := t.TempDir()
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=2m"); err != nil {
		testenv.Unavailable(t, "a small disk cannot be mounted: "+err.Error())
	}
	t.Cleanup(func() { testenv.Check(t, syscall.Unmount(disk, syscall.MNT_DETACH)) })
	sys := &system{cli: cli{t: t}, redis: testenv.Redis(t), nats: testenv.NATS(t, "-sd", disk, "-c", testenv.TempFile(t, "jetstream {max_file_store: 2GB}"))}
	sys.api, sys.apiURL = sys.serve("api")
	sys.env = []string{"TIDEGATE_SERVER=" + sys.apiURL}
	_, scheduler := sys.serve("scheduler,worker")
	doctorFinds(sys, 0)

	// Doctor tells before anything has failed.
	ballast := filepath.Join(disk, "ballast")
	if os.WriteFile(ballast, make([]byte, 4<<20), 0o600) == nil {
		t.Fatal("the disk is not full")
	}
	doctorFinds(sys, 1, "broken nats")
	sys.run("doctor").exits(1, "cannot write to its disk", "restart NATS")

	freeze := func(name string) string {
		return fmt.Sprintf("{kind: Freeze, name: %s, apps: [shop], reason: test}", name)
	}
	sender := sys.start("apply", "-f", sys.file(freeze("lost")+"\n#"+strings.Repeat("x", 8<<10)))
	awaitTrouble(t, []string{sys.apiURL}, "nats", "disk", "cannot write to its disk", "restart NATS")
	sender.Kill()

	testenv.Check(t, os.Remove(ballast))
	sys.nats.Restart(t)
	sys.submit(freeze("kept"))
	awaitNoTrouble(sys, []string{sys.apiURL, scheduler})
}
