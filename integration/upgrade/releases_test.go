// Package upgrade holds today's binary to what earlier releases stored. It builds each release from this
// repository's history, has it fill real servers and routers, and then lets today's binary take over.
//
// The documents that the scenes send, and the JSON fields that they read, are the first release's.
// Change them only to add: a test that fails here has found something that users would.
package upgrade

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/internal/testenv/build"
	"github.com/tidegate/tidegate/internal/testenv/cluster"
)

// release is a build of Tidegate. One with no commit is the working tree's.
type release struct{ name, commit string }

// releases lists those that today's binary must take over from. A new one needs only a line here.
var releases = []release{
	{name: "first", commit: build.FirstRelease},
}

var today = release{name: "today"}

const repository = "../.."

// TestMain builds everything first, since nothing can be downloaded where the tests run.
func TestMain(m *testing.M) {
	os.Exit(cluster.Main(m, func(string) error {
		for _, r := range releases {
			// Where the history is missing, the release's tests say so.
			if err := build.Release(repository, r.commit, r.binary()); err != nil && !errors.Is(err, build.ErrNoHistory) {
				return err
			}
		}
		return build.Today(repository, today.binary())
	}))
}

func (r release) binary() string { return filepath.Join(cluster.Dir(), "tidegate-"+r.name) }

// file returns one of the release's files as it was published.
func (r release) file(name string) string {
	return string(testenv.Must(os.ReadFile(filepath.Join(build.Source(r.commit), name))))
}

// manualBlock returns the block of the release's manual for servers that starts with some words.
func (r release) manualBlock(t testing.TB, start string) string {
	t.Helper()
	block := regexp.MustCompile("(?s)```\n(" + start + ".*?)```").FindStringSubmatch(r.file("docs/reference/servers.md"))
	if block == nil {
		t.Fatalf("the manual of the %s release has no block that starts with %q", r.name, start)
	}
	return block[1]
}

func fromEachRelease(t *testing.T, test func(t *testing.T, old release)) {
	t.Parallel()
	for _, old := range releases {
		t.Run(old.name, func(t *testing.T) {
			if _, err := os.Stat(old.binary()); err != nil {
				testenv.Unavailable(t, "git cannot find commit "+old.commit+": "+build.ErrNoHistory.Error())
			}
			test(t, old)
		})
	}
}
