package follow

import (
	"fmt"
	"os"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"
)

func TestTheHealthRuleForArgoCD(t *testing.T) {
	patch, err := os.ReadFile("../../../deploy/argocd/health.yaml")
	if err != nil {
		t.Fatal(err)
	}
	_, rule, _ := strings.Cut(string(patch), "apps_Deployment: |\n")
	followed := func(phase string, observed int) string {
		return fmt.Sprintf(`annotations = {[%q] = %q, [%q] = "%d", [%q] = "text"}`, phaseKey, phase, observedKey, observed, messageKey)
	}
	const whole = "observedGeneration = 7, replicas = 2, updatedReplicas = 2, availableReplicas = 2"
	for _, c := range []struct{ metadata, spec, status, want string }{
		{followed("Serving", 7), "paused = true", whole, "Healthy"},
		{followed("Serving", 6), "paused = true", whole, "Progressing"},
		{followed("Serving", 7), "paused = true", whole + ", availableReplicas = 1", "Progressing"},
		{followed("Rejected", 7), "paused = true", whole, "Degraded"},
		{followed("Rejected", 6), "paused = true", whole, "Progressing"},
		{followed("Blocked", 7), "paused = true", whole, "Degraded"},
		{followed("Paused", 7), "paused = true", whole, "Suspended"},
		{followed("Progressing", 7), "paused = true", whole, "Progressing"},
		{"", "", whole, "Healthy"},
		{"", "", "", "Progressing"},
		{"", "paused = true", whole, "Suspended"},
		{"", "", `conditions = {{reason = "ProgressDeadlineExceeded"}}`, "Degraded"},
	} {
		state := lua.NewState()
		err := state.DoString(fmt.Sprintf("obj = {metadata = {generation = 7, %s}, spec = {replicas = 2, %s}, status = {%s}}\n%s", c.metadata, c.spec, c.status, rule))
		if err != nil {
			t.Fatal(err)
		}
		if got := state.GetField(state.Get(-1), "status").String(); got != c.want {
			t.Errorf("%v: got %s", c, got)
		}
		state.Close()
	}
}
