// Package layers holds the rules of which package may import which, and which may name a router. It has only tests.
package layers

import (
	"go/build"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/tidegate/tidegate/"

// layers run from the bottom up. A package belongs to the longest entry that it is in or under. A * stands for any one folder.
var layers = []struct {
	parts []string
	// pure parts do no I/O. Parts that are apart do not import each other.
	pure, apart bool
}{
	{parts: []string{"rollout"}, pure: true},
	{parts: []string{
		"internal/traffic", "internal/model", "internal/readiness", "internal/problem", "internal/allow", "internal/plan",
		"internal/routerwatch", "internal/validate", "internal/document", "internal/policy", "internal/metric", "internal/router", "internal/judge", "internal/routejob", "internal/backoff", "internal/deploys",
	}, pure: true},
	// The rules stand below the words, and so can neither make a message nor branch on one.
	{parts: []string{"internal/core"}, pure: true},
	{parts: []string{"internal/agent/nginx/conf", "internal/agent/nginx/upstream"}, pure: true},
	{parts: []string{
		"internal/status", "internal/access", "internal/profiles",
		"scheduler/internal/decide", "scheduler/internal/dispatch", "scheduler/internal/intake", "scheduler/internal/leader", "scheduler/internal/watch",
	}, pure: true},
	{parts: []string{"internal/sleep", "internal/parallel", "internal/lazy", "internal/settingsfile", "internal/outbound", "internal/kube", "internal/embedded", "internal/router/webhook/server", "internal/proxy", "internal/echo"}},
	{parts: []string{"internal/router/remote", "internal/router/incluster", "internal/agent", "internal/metric/remote"}},
	{parts: []string{"internal/router/weighted"}},
	{parts: []string{"internal/router/*/driver", "internal/metric/*/driver"}},
	{parts: []string{"state", "queue", "routing", "probes"}, apart: true},
	{parts: []string{"scheduler", "workers", "cmd/tidegate/internal/api"}, apart: true},
	{parts: []string{"cmd"}},
}

// owners gives the one part of the product that may import each library.
var owners = map[string]string{
	"github.com/nats-io/nats.go":     "queue",
	"github.com/redis/go-redis":      "state",
	"github.com/nats-io/nats-server": "internal/embedded",
	"helm.sh/helm":                   "workers",
	"github.com/alicebob/miniredis":  "internal/embedded",
}

// computing lists what a pure package may import. context and io are there to declare interfaces, and for io.EOF.
var computing = []string{
	"bytes", "cmp", "compress", "container", "context", "crypto/sha256", "crypto/x509", "encoding", "errors", "fmt", "hash", "io", "iter", "maps", "math",
	"net/netip", "net/url", "path", "reflect", "regexp", "runtime/debug", "slices", "sort", "strconv", "strings", "time", "unicode",
	"github.com/agnivade/levenshtein", "github.com/cespare/xxhash/v2", "github.com/google/pprof/profile",
	"go.yaml.in/yaml", "golang.org/x/text", "golang.org/x/time/rate",
}

func under(path string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool {
		return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(root), `\*`, "[^/]+") + "(/|$)").MatchString(path)
	})
}

func place(path string) (layer int, part string) {
	for i, l := range layers {
		for _, p := range l.parts {
			if under(path, p) && len(p) > len(part) {
				layer, part = i, p
			}
		}
	}
	return layer, part
}

// objection says why a package of the product may not import another, or "" if it may.
func objection(from, imported string) string {
	layer, part := place(from)
	to, ours := strings.CutPrefix(imported, module)
	if !ours {
		for library, owner := range owners {
			if under(imported, library) && part != owner {
				return "only " + owner + " may"
			}
		}
		switch first, _, _ := strings.Cut(imported, "/"); {
		case imported == "testing":
			return "it is only for tests"
		case part == "rollout" && strings.Contains(first, "."):
			return "rollout has only the standard library"
		case layers[layer].pure && (!under(imported, computing...) || imported == "io/ioutil" || imported == "path/filepath"):
			return "a pure package does no I/O"
		}
		return ""
	}
	switch toLayer, toPart := place(to); {
	case toPart == "":
		return "it is only for tests, or needs a place among the layers"
	case toLayer > layer:
		return "imports run downwards"
	case toLayer == layer && toPart != part && layers[layer].apart:
		return "these two do not know each other"
	// What the scheduler may import cannot import these, so this holds through any chain.
	case under(from, "scheduler") && under(to, "routing", "probes", "internal/outbound", "internal/kube", "internal/router/webhook/server", "internal/proxy", "internal/agent",
		"internal/router/remote", "internal/router/incluster", "internal/router/weighted", "internal/router/*/driver", "internal/metric/*/driver"):
		return "the scheduler never touches a router"
	}
	return ""
}

// The product is all that the commands import, so a package that only tests use is free of the rules.
func TestTheProductKeepsToItsLayers(t *testing.T) {
	seen := map[string]bool{}
	var visit func(string)
	visit = func(from string) {
		if seen[from] {
			return
		}
		seen[from] = true
		// All files count, whichever system they are for.
		context := build.Default
		context.UseAllFiles = true
		pkg, err := context.ImportDir(filepath.Join("../..", from), 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, imported := range pkg.Imports {
			if why := objection(from, imported); why != "" {
				t.Errorf("%s imports %s: %s", from, imported, why)
			} else if to, ours := strings.CutPrefix(imported, module); ours {
				visit(to)
			}
		}
	}
	commands, err := fs.Glob(os.DirFS("../.."), "cmd/*")
	if err != nil {
		t.Fatal(err)
	}
	for _, command := range commands {
		visit(command)
	}
	for _, public := range []string{"rollout", "queue", "state", "routing", "probes", "scheduler", "workers"} {
		if !seen[public] {
			t.Errorf("%s was not checked", public)
		}
	}
}

func TestTheRulesCatchEachKindOfBreach(t *testing.T) {
	for _, breach := range [][2]string{
		{"rollout", "golang.org/x/text"}, {"rollout", module + "internal/model"},
		{"internal/plan", "os"}, {"internal/core/routes", module + "internal/status/say"}, {"scheduler/internal/decide", "net/http"}, {"internal/model", module + "internal/outbound"},
		{"state", module + "queue"}, {"internal/router/haproxy/driver", module + "probes"}, {"cmd/tidegate/internal/api", module + "scheduler"},
		{"scheduler", module + "routing"}, {"scheduler", module + "internal/outbound"},
		{"scheduler", module + "internal/router/haproxy/driver"}, {"internal/router/haproxy", "net"}, {"internal/router/gatewayapi", module + "internal/kube"},
		{"workers", "github.com/nats-io/nats.go/jetstream"}, {"cmd/tidegate", "github.com/redis/go-redis/v9"},
		{"cmd/tidegate", module + "internal/testenv"},
	} {
		if objection(breach[0], breach[1]) == "" {
			t.Errorf("%s may import %s", breach[0], breach[1])
		}
	}
}
