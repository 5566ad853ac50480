package kube

import (
	"bytes"
	"encoding/json"
	"maps"
	"sync"
	"time"
)

// authorship tells this worker's own changes of one kind of object from those of others.
// The watch may show a write before its answer comes, or long after.
type authorship struct {
	// foreign hears of each change that is not this worker's.
	foreign func(object *stored)

	mu sync.Mutex
	// writing counts the requests in flight by the object's name, and unjudged holds the changes that came meanwhile.
	writing  map[string]int
	unjudged map[string][]change
	// own holds the marks of the changes that recent requests have made.
	own map[string]bool
}

// change is marked by the resourceVersion that it led to or, if it is a deletion, by the object's UID.
type change struct {
	object *stored
	mark   string
}

func changeBetween(before, after *stored) change {
	if after == nil {
		return change{before, string(before.UID)}
	}
	return change{after, after.ResourceVersion}
}

func newAuthorship(foreign func(*stored)) *authorship {
	return &authorship{foreign: foreign, writing: map[string]int{}, unjudged: map[string][]change{}, own: map[string]bool{}}
}

// begin comes before a request. The function that it returns takes the mark of the change that was made, or "".
func (a *authorship) begin(name string) (end func(mark string)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.writing[name]++
	return func(mark string) {
		for _, c := range a.end(name, mark) {
			a.judge(c)
		}
	}
}

func (a *authorship) end(name, mark string) (unjudged []change) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if mark != "" {
		a.own[mark] = true
		time.AfterFunc(Timeout, func() {
			a.mu.Lock()
			defer a.mu.Unlock()
			delete(a.own, mark)
		})
	}
	if a.writing[name]--; a.writing[name] == 0 {
		unjudged = a.unjudged[name]
		delete(a.writing, name)
		delete(a.unjudged, name)
	}
	return unjudged
}

func (a *authorship) judge(c change) {
	a.mu.Lock()
	name := c.object.Name
	known := a.own[c.mark] || a.writing[name] > 0
	if known && !a.own[c.mark] {
		a.unjudged[name] = append(a.unjudged[name], c)
	}
	a.mu.Unlock()
	if !known {
		a.foreign(c.object)
	}
}

// changing is authorship.begin for the objects' informer, if one is running.
func (o Objects[T]) changing(name string) (end func(mark string)) {
	if i, running := o.cluster.informers.Peek(o.informerKey()); running && i.steers.Load() {
		return i.authorship.begin(name)
	}
	return func(string) {}
}

// isEdit leaves out controllers' changes of status, the objects that Tidegate makes, and its steps to a new generation.
func isEdit(before, after *stored) bool {
	if before == nil || after == nil {
		return after == nil || !after.claimed && after.Annotations[Generation] == ""
	}
	was, is := before.Annotations, after.Annotations
	if len(is[Generation]) >= len(was[Generation]) && is[Generation] > was[Generation] {
		return false
	}
	if !maps.Equal(was, is) || !maps.Equal(before.Labels, after.Labels) {
		return true
	}
	// Of a kind that counts generations, no spec changes without one.
	return (before.UID != after.UID || after.Generation == 0 || before.Generation != after.Generation) && !bytes.Equal(specOf(before), specOf(after))
}

func specOf(object *stored) []byte {
	var part struct {
		Spec json.RawMessage `json:"spec"`
	}
	_ = unmarshal(object.text, &part) // It has been read as JSON before.
	return part.Spec
}
