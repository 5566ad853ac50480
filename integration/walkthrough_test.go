package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/testenv"
)

func TestTheStartPageForHostsWorksWithEitherRouter(t *testing.T) {
	t.Parallel()
	for router, programs := range map[string][]string{"HAProxy": {"haproxy", "curl", "socat"}, "nginx": {"nginx", "curl"}} {
		t.Run(router, func(t *testing.T) {
			t.Parallel()
			followText(t, choosing(router, repositoryFile("docs/start-hosts.md")), programs...)
		})
	}
}

// choosing leaves out the page's sections that are headed "With" some other router.
func choosing(router, page string) string {
	sections := slices.DeleteFunc(strings.Split(page, "\n##"), func(section string) bool {
		return strings.HasPrefix(section, "# With ") && !strings.HasPrefix(section, "# With "+router+"\n")
	})
	return strings.Join(sections, "\n##")
}

// followPage is followText for a whole page of the manual.
func followPage(t *testing.T, name string, programs ...string) {
	followText(t, repositoryFile("docs/"+name), programs...)
}

// followText runs a page's shell blocks as one script, on free ports. What each prints must end
// with the text block that follows it.
func followText(t *testing.T, page string, programs ...string) {
	path := []string{filepath.Dir(binary), os.Getenv("PATH")}
	for _, program := range programs {
		path = append(path, filepath.Dir(testenv.Program(t, program)))
	}
	free := map[string]string{}
	text := regexp.MustCompile(`\b(808\d|9999|707\d)\b`).ReplaceAllStringFunc(page, func(port string) string {
		if free[port] == "" {
			_, free[port], _ = strings.Cut(testenv.FreeAddress(t), ":")
		}
		return free[port]
	})

	const marker = "=== shown ===\n"
	script, shown := "set -e\ntrap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n", []string(nil)
	for _, block := range regexp.MustCompile("(?s)```(sh|text)\n(.*?)```").FindAllStringSubmatch(text, -1) {
		if block[1] == "sh" {
			script += block[2]
			continue
		}
		script, shown = script+"echo "+marker, append(shown, block[2])
	}
	api := "127.0.0.1:" + free["7070"]
	cmd := exec.Command("bash", "-c", script+"wait\n")
	cmd.Dir = t.TempDir()
	cmd.Env = cleanEnvironment("PATH="+strings.Join(path, ":"), "TIDEGATE_LISTEN="+api, "TIDEGATE_SERVER=http://"+api)
	shell := testenv.Start(t, cmd)
	if code := shell.Wait(t, 2*testenv.Patience); code != 0 {
		t.Fatalf("the page's commands exited %d", code)
	}

	printed := strings.Split(shell.Output(), marker)
	if len(shown) == 0 || len(printed) != len(shown)+1 {
		t.Fatalf("%d outputs for %d shown", len(printed)-1, len(shown))
	}
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	for i, want := range shown {
		if !strings.HasSuffix(" "+words(printed[i]), " "+words(want)) {
			t.Errorf("the page shows\n%s\nbut the commands printed\n%s", want, printed[i])
		}
	}
}
