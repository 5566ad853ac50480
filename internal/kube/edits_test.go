package kube

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyOthersChangesAreEditsWheneverTheWatchShowsThem(t *testing.T) {
	var edits []string
	a := newAuthorship(func(object *stored) { edits = append(edits, object.Name+object.ResourceVersion) })
	at := func(name, revision string) *stored {
		return &stored{ObjectMeta: metav1.ObjectMeta{Name: name, UID: "uid", ResourceVersion: revision}}
	}
	show := func(name, revision string) { a.judge(changeBetween(nil, at(name, revision))) }
	for _, step := range []struct {
		name string
		do   func()
		want []string
	}{
		{"after the answers to two writes", func() { a.begin("shop")("1"); a.begin("shop")("2"); show("shop", "1"); show("shop", "2") }, nil},
		{"before the answer", func() { end := a.begin("shop"); show("shop", "3"); end("3") }, nil},
		{"another's, right after it", func() { end := a.begin("shop"); show("shop", "4"); show("shop", "5"); end("4") }, []string{"shop5"}},
		{"another's, which makes it fail", func() { end := a.begin("shop"); show("shop", "6"); end("") }, []string{"shop6"}},
		{"while a write of another object hangs", func() { a.begin("cart"); show("shop", "7") }, []string{"shop7"}},
		{"another's deletion", func() { a.judge(changeBetween(at("shop", "2"), nil)) }, []string{"shop2"}},
		{"its own deletion", func() { a.begin("shop")("uid"); a.judge(changeBetween(at("shop", "7"), nil)) }, nil},
	} {
		edits = nil
		if step.do(); !slices.Equal(edits, step.want) {
			t.Errorf("%s: the edits are %v, want %v", step.name, edits, step.want)
		}
	}
}
