package kube

import (
	"maps"
	"slices"
	"strings"
	"sync"
)

// store is an informer's copy: what its watch has shown, under what this worker has written since.
// The next step of a rollout may come before the watch shows the last.
type store struct {
	// keysOf returns the keys by which an object is found, and changed hears of each change that the watch shows.
	// Before is nil for a new object, and after for a deleted one.
	keysOf  func(*stored) []string
	changed func(before, after *stored, first bool)

	mu sync.RWMutex
	// seen holds objects by name as they were at the revision reached, once they have been listed.
	seen    map[string]*stored
	reached uint64
	listed  bool
	// latest is seen with this worker's later writes, in the order of names. Index holds the same by key and then by name.
	latest []*stored
	index  map[string]map[string]*stored
	// written holds, by name, the revision from which the watch is to be believed again.
	written map[string]uint64
	// alarms holds, by key, the channels to wake.
	alarms map[string]map[chan<- struct{}]bool
}

func newStore(keysOf func(*stored) []string, changed func(before, after *stored, first bool)) *store {
	return &store{
		keysOf: keysOf, changed: changed, seen: map[string]*stored{},
		index: map[string]map[string]*stored{}, written: map[string]uint64{}, alarms: map[string]map[chan<- struct{}]bool{},
	}
}

func labelKey(label, value string) string { return label + "=" + value }

// Add, Update, Delete, Replace and Resync are for the reflector, which calls them in the order of revisions.
func (s *store) Add(object any) error { return s.Update(object) }

func (s *store) Update(object any) error { return s.show(object.(*stored), object.(*stored)) }

func (s *store) Delete(object any) error { return s.show(object.(*stored), nil) }

func (*store) Resync() error { return nil }

func (s *store) show(event, after *stored) error {
	s.mu.Lock()
	s.reached = revision(event.ResourceVersion)
	after = s.known(after)
	before := s.see(event.Name, after)
	s.mu.Unlock()
	if before != nil || after != nil {
		s.changed(before, after, false)
	}
	return nil
}

func (s *store) Replace(objects []any, resourceVersion string) error {
	s.mu.Lock()
	first, now := !s.listed, map[string]*stored{}
	s.reached, s.listed = revision(resourceVersion), true
	for name := range s.seen {
		now[name] = nil
	}
	for name := range s.written {
		now[name] = nil
	}
	for _, object := range objects {
		now[object.(*stored).Name] = object.(*stored)
	}
	was := maps.Clone(s.seen)
	// A listing is believed even if it is older than a write: the watch will show that, and etcd may have been restored.
	clear(s.written)
	for _, name := range slices.Sorted(maps.Keys(now)) {
		s.see(name, now[name])
	}
	s.mu.Unlock()
	for name, after := range now {
		if was[name] != nil || after != nil {
			s.changed(was[name], after, first)
		}
	}
	return nil
}

// see takes in what the watch shows of a name, and returns what it showed before.
func (s *store) see(name string, object *stored) (before *stored) {
	before = s.seen[name]
	if s.seen[name] = object; object == nil {
		delete(s.seen, name)
	}
	if s.reached >= s.written[name] {
		delete(s.written, name)
		s.set(name, object)
	}
	return before
}

// known returns the copy that is held of an object's very version, with all that has been made of it, or else the object.
// This worker's writes come twice: as an answer, and from the watch.
func (s *store) known(object *stored) *stored {
	if object != nil {
		if _, held := s.search(object.Name); held != nil && held.UID == object.UID && held.ResourceVersion == object.ResourceVersion {
			return held
		}
	}
	return object
}

// search returns where a name belongs in latest, and its object if there is one.
func (s *store) search(name string) (int, *stored) {
	at, found := slices.BinarySearchFunc(s.latest, name, func(object *stored, name string) int { return strings.Compare(object.Name, name) })
	if !found {
		return at, nil
	}
	return at, s.latest[at]
}

func (s *store) set(name string, object *stored) {
	at, held := s.search(name)
	for _, key := range s.keys(held) {
		if delete(s.index[key], name); len(s.index[key]) == 0 {
			delete(s.index, key)
		}
		s.wake(key)
	}
	switch {
	case held != nil && object != nil:
		s.latest[at] = object
	case held != nil:
		s.latest = slices.Delete(s.latest, at, at+1)
	case object != nil:
		s.latest = slices.Insert(s.latest, at, object)
	}
	for _, key := range s.keys(object) {
		if s.index[key] == nil {
			s.index[key] = map[string]*stored{}
		}
		s.index[key][name] = object
		s.wake(key)
	}
	s.wake(name)
}

func (s *store) keys(object *stored) []string {
	if object == nil {
		return nil
	}
	keys := s.keysOf(object)
	for label, value := range object.Labels {
		keys = append(keys, labelKey(label, value))
	}
	return keys
}

func (s *store) wake(key string) {
	for alarm := range s.alarms[key] {
		select {
		case alarm <- struct{}{}:
		default:
		}
	}
}

// setAlarm has a channel woken at each change of the objects with a key, or of the one with that name.
func (s *store) setAlarm(key string, alarm chan<- struct{}) (remove func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.alarms[key] == nil {
		s.alarms[key] = map[chan<- struct{}]bool{}
	}
	s.alarms[key][alarm] = true
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if delete(s.alarms[key], alarm); len(s.alarms[key]) == 0 {
			delete(s.alarms, key)
		}
	}
}

// wrote takes in the answer to a write.
func (s *store) wrote(object *stored) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if at := revision(object.ResourceVersion); s.listed && at > s.reached && at >= s.written[object.Name] {
		s.written[object.Name] = at
		s.set(object.Name, object)
	}
}

// deleted hides an object that was deleted at a resourceVersion, until the watch shows what became of it.
func (s *store) deleted(name, resourceVersion string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, held := s.search(name); held != nil && revision(held.ResourceVersion) <= revision(resourceVersion) {
		s.written[name] = revision(resourceVersion) + 1
		s.set(name, nil)
	}
}

// has reports whether the watch has shown all up to a resourceVersion.
func (s *store) has(resourceVersion string) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.listed && s.reached >= revision(resourceVersion)
}

func (s *store) get(name string) *stored {
	s.mu.RLock()
	defer s.mu.RUnlock()
	_, object := s.search(name)
	return object
}

// rarest returns the one of some keys that the fewest objects have.
func (s *store) rarest(keys []string) (key string, found bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if len(keys) == 0 {
		return "", false
	}
	return slices.MinFunc(keys, func(a, b string) int { return len(s.index[a]) - len(s.index[b]) }), true
}

// among returns the objects that have the rarest of some keys, or all if there are no keys, in the order of their names.
func (s *store) among(keys ...string) []*stored {
	key, found := s.rarest(keys)
	s.mu.RLock()
	defer s.mu.RUnlock()
	if !found {
		return slices.Clone(s.latest)
	}
	return slices.SortedFunc(maps.Values(s.index[key]), func(a, b *stored) int { return strings.Compare(a.Name, b.Name) })
}
