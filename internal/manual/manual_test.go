package manual

import "testing"

func named(name string) (string, error) { return "all about " + name, nil }

func TestOnlyRegionsAreWrittenAgain(t *testing.T) {
	got, err := Fill("before\n<!--generated:a-->\nstale\n<!--end-->\nbetween\n<!--generated:b-->\n<!--end-->\nafter", named)
	want := "before\n<!--generated:a-->\n\nall about a\n\n<!--end-->\nbetween\n<!--generated:b-->\n\nall about b\n\n<!--end-->\nafter"
	if err != nil || got != want {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestARegionWithNoEndSwallowsNoText(t *testing.T) {
	if got, err := Fill("<!--generated:a-->\nwritten by hand\n<!--generated:b-->\n<!--end-->", named); err == nil {
		t.Errorf("got %q", got)
	}
}
