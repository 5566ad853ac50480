// Package integration tests the built binary against real servers, as its users run it.
package integration

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/internal/testenv/build"
	"github.com/tidegate/tidegate/internal/testenv/cluster"
)

var binary string

// firstRelease is that release's binary, which is built only for benchmarks.
func firstRelease() string { return filepath.Join(cluster.Dir(), "tidegate-first") }

// TestMain runs the tests where they can have clusters. Nothing can be downloaded there, so the programs are built first.
func TestMain(m *testing.M) {
	if dir := os.Getenv(hostVariable); dir != "" {
		beHost(dir)
		return
	}
	if endpoints := os.Getenv(proberVariable); endpoints != "" {
		beProber(strings.Fields(endpoints))
		return
	}
	binary = filepath.Join(cluster.Dir(), "tidegate")
	os.Exit(cluster.Main(m, func(dir string) error {
		binary = filepath.Join(dir, "tidegate")
		if flag.Parse(); flag.Lookup("test.bench").Value.String() != "" {
			if err := build.Release("..", build.FirstRelease, firstRelease()); err != nil {
				return err
			}
		}
		return build.Today("..", binary)
	}))
}

// cleanEnvironment keeps the settings of whoever runs the tests out of them.
func cleanEnvironment(extra ...string) []string {
	return append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "TIDEGATE_") }), extra...)
}

// cli runs the binary with some settings in its environment.
type cli struct {
	t   testing.TB
	env []string
	// release is the binary of an earlier release, to run in place of today's.
	release string
}

type outcome struct {
	t              testing.TB
	args           []string
	code           int
	stdout, stderr string
}

func (c cli) run(args ...string) outcome {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), 2*testenv.Patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, cmp.Or(c.release, binary), args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = cleanEnvironment(c.env...), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		c.t.Fatal(err)
	}
	return outcome{t: c.t, args: args, code: cmd.ProcessState.ExitCode(), stdout: stdout.String(), stderr: stderr.String()}
}

// start runs the binary in the background until the test ends.
func (c cli) start(args ...string) *testenv.Process {
	c.t.Helper()
	cmd := exec.Command(cmp.Or(c.release, binary), args...)
	cmd.Env = cleanEnvironment(c.env...)
	return testenv.Start(c.t, cmd)
}

// file saves documents for the binary to read.
func (c cli) file(documents ...string) string {
	c.t.Helper()
	path := filepath.Join(c.t.TempDir(), "shop.yaml")
	if err := os.WriteFile(path, []byte(strings.Join(documents, "\n---\n")), 0o600); err != nil {
		c.t.Fatal(err)
	}
	return path
}

// exits demands an exit code, and some phrases in the output.
func (o outcome) exits(code int, phrases ...string) outcome {
	o.t.Helper()
	if o.code != code {
		o.t.Fatalf("tidegate %s: exit code %d, want %d\n%s%s", strings.Join(o.args, " "), o.code, code, o.stdout, o.stderr)
	}
	mentions(o.t, o.stdout+o.stderr, phrases...)
	return o
}

func mentions(t testing.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
}

// ask runs a command with -o json, and decodes what it prints.
func ask[T any](c cli, args ...string) T {
	c.t.Helper()
	var value T
	printed := c.run(append(args, "-o", "json")...).exits(0).stdout
	if err := json.Unmarshal([]byte(printed), &value); err != nil {
		c.t.Fatalf("%v in:\n%s", err, printed)
	}
	return value
}
