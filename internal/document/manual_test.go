package document

import (
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/validate"
	"github.com/tidegate/tidegate/rollout"
)

const manual = "../../docs/reference/documents.md"

func examples(t testing.TB) []string {
	var found []string
	for _, match := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(readFile(t, manual), -1) {
		found = append(found, match[1])
	}
	return found
}

func TestTheManualsExamplesCanBePlanned(t *testing.T) {
	parsed, problems := Parse([]byte(strings.Join(examples(t), "---\n")))
	if problems != nil {
		t.Fatal(described(problems))
	}
	locations, kinds := map[string]rollout.Location{}, map[string]bool{}
	for _, p := range parsed {
		kinds[p.Kind()] = true
		if p.Location != nil {
			locations[p.Location.Name] = *p.Location
		}
		if p.Rollout != nil {
			if _, problems := validate.InLocations(*p.Rollout, locations, nil); problems != nil {
				t.Errorf("%s: %s", p.App(), described(problems))
			}
		}
	}
	if len(kinds) != reflect.TypeFor[rollout.Document]().NumField() {
		t.Errorf("only these kinds have an example: %v", kinds)
	}
}

func TestTheManualHasARowForEveryField(t *testing.T) {
	firstColumn := strings.Join(regexp.MustCompile("(?m)^\\[?`[^|\n]*\\|").FindAllString(readFile(t, manual), -1), "")
	eachField(reflect.TypeFor[rollout.Document](), func(field reflect.StructField) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name != "" && !regexp.MustCompile("[`.]"+name+"[`.[]").MatchString(firstColumn) {
			t.Errorf("%s has no row for %s", manual, name)
		}
	})
}
