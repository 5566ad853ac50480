package kube

import (
	"strconv"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOwnWritesAreSeenUntilTheWatchPassesThem(t *testing.T) {
	at := func(revision int, team string) *stored {
		return &stored{ObjectMeta: metav1.ObjectMeta{Name: "shop", ResourceVersion: strconv.Itoa(revision), Labels: map[string]string{"team": team}}}
	}
	s := newStore(func(*stored) []string { return nil }, func(_, _ *stored, _ bool) {})
	_ = s.Replace(nil, "1")
	for _, step := range []struct {
		name string
		do   func()
		// want is the team of the object that a read finds, or empty.
		want string
	}{
		{"an object is made", func() { s.wrote(at(2, "a")) }, "a"},
		{"it is changed", func() { s.wrote(at(4, "b")) }, "b"},
		{"an earlier answer comes late", func() { s.wrote(at(3, "c")) }, "b"},
		{"the watch shows an earlier version", func() { _ = s.Add(at(2, "a")) }, "b"},
		{"the watch shows a later one", func() { _ = s.Update(at(5, "c")) }, "c"},
		{"it is deleted", func() { s.deleted("shop", "5") }, ""},
		{"a finalizer keeps it", func() { _ = s.Update(at(6, "c")) }, "c"},
		{"it goes", func() { _ = s.Delete(at(8, "c")) }, ""},
		{"the answer to a write from before that comes late", func() { s.wrote(at(7, "a")) }, ""},
		{"it is made again", func() { s.wrote(at(9, "a")) }, "a"},
		{"a new listing lacks it", func() { _ = s.Replace(nil, "10") }, ""},
	} {
		step.do()
		if got := s.get("shop"); (got == nil) != (step.want == "") || got != nil && got.Labels["team"] != step.want {
			t.Errorf("%s: got %v, want team %q", step.name, got, step.want)
		}
		for _, team := range []string{"a", "b", "c"} {
			if found := len(s.among(labelKey("team", team))) > 0; found != (team == step.want) {
				t.Errorf("%s: found under team %s: %v", step.name, team, found)
			}
		}
	}
}
