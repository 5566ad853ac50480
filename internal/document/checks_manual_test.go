package document

import (
	"regexp"
	"strings"
	"testing"
)

// These pages mostly show one field of a document, so each example is put into a whole one.
func TestTheExamplesOfChecksAreValid(t *testing.T) {
	const (
		location = "kind: Location\nname: eu-1\nrouter: {haproxy: {addresses: [127.0.0.1:9999]}}\n"
		app      = "kind: Rollout\napp: shop\nversion: v2\nlocations: [eu-1]\n"
	)
	rest := map[string]string{"webhooks": location, "routes": app, "checks": app + "routes: [{endpoints: [shop:8080]}]\n"}
	for _, page := range []string{"checks", "evidence", "latency", "metrics", "presets"} {
		blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(readFile(t, "../../docs/"+page+".md"), -1)
		if len(blocks) == 0 {
			t.Errorf("%s has no example", page)
		}
		for _, block := range blocks {
			field, _, _ := strings.Cut(block[1], ":")
			if _, problems := Parse([]byte(rest[field] + block[1])); problems != nil {
				t.Errorf("%s: %s\n%s", page, described(problems), block[1])
			}
		}
	}
}
