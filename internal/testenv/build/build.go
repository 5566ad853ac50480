// Package build compiles the programs that tests run: today's Tidegate, and earlier releases from the repository's history.
package build

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/tidegate/tidegate/internal/testenv/cluster"
)

// FirstRelease is the first release's commit.
const FirstRelease = "fdce98650c43c6ca23d4bf8748f2ebee76bbd327"

// ErrNoHistory means that the clone lacks a release's commit.
var ErrNoHistory = errors.New("this needs a clone with its history (git fetch --unshallow)")

// Today builds the working tree's binary, and the NATS server that tests run.
func Today(repository, binary string) error {
	return errors.Join(compile(repository, binary), run(repository, "go", "tool", "-n", "nats-server"))
}

// Release unpacks a commit into Source(commit), and builds it.
func Release(repository, commit, binary string) error {
	if run(repository, "git", "cat-file", "-e", commit) != nil {
		return ErrNoHistory
	}
	archive := Source(commit) + ".tar"
	if err := run(repository, "git", "archive", "--prefix", commit+"/", "--output", archive, commit); err != nil {
		return err
	}
	if err := run(cluster.Dir(), "tar", "-xf", archive); err != nil {
		return err
	}
	return compile(Source(commit), binary)
}

// Source is where a release's files are, once it has been built.
func Source(commit string) string { return filepath.Join(cluster.Dir(), commit) }

// compile has the Makefile's flags, so a package that has not changed since a release is compiled only once.
func compile(source, binary string) error {
	return run(source, "go", "build", "-trimpath", "-o", binary, "./cmd/tidegate")
}

func run(dir, program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}
