package kube

import (
	"maps"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// concernLife is far longer than the time between drift checks, each of which renews a concern.
	concernLife = time.Hour
	// bystanderDelay lets an edited app's repair go before the check of the rest of its location.
	bystanderDelay = 100 * time.Millisecond
)

// concerns says whose the objects with each name are. It only makes a check come sooner, so it may be wrong.
type concerns struct {
	// tell takes an app's name, or "" for the whole location.
	tell func(app string)

	mu      sync.Mutex
	apps    map[types.NamespacedName]map[string]time.Time
	sweptAt time.Time
	// owed means that a timer will tell of the whole location.
	owed bool
}

// Concern has edits of the objects with some names, of whatever kind, reported as an app's.
// That includes those whose names add one part to them, as a canary's and a ReplicaSet's do.
func (c *Cluster) Concern(app, namespace string, names ...string) {
	all, now := &c.concerns, time.Now()
	all.mu.Lock()
	defer all.mu.Unlock()
	if now.Sub(all.sweptAt) > concernLife {
		all.sweep(now)
	}
	for _, name := range names {
		key := types.NamespacedName{Namespace: namespace, Name: name}
		if all.apps[key] == nil {
			all.apps[key] = map[string]time.Time{}
		}
		all.apps[key][app] = now
	}
}

func (c *concerns) sweep(now time.Time) {
	kept := map[types.NamespacedName]map[string]time.Time{}
	for key, apps := range c.apps {
		if maps.DeleteFunc(apps, func(_ string, noted time.Time) bool { return now.Sub(noted) > concernLife }); len(apps) > 0 {
			kept[key] = apps
		}
	}
	c.apps, c.sweptAt = kept, now
}

// edited tells of the apps that an informer's object concerns, and then of the whole location, since it may bear on others too.
func (c *concerns) edited(object metav1.Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
	if last := strings.LastIndex(key.Name, "-"); c.apps[key] == nil && last > 0 {
		key.Name = key.Name[:last]
	}
	apps := c.apps[key]
	for app := range apps {
		c.tell(app)
	}
	switch {
	case len(apps) == 0:
		c.tell("")
	case !c.owed:
		c.owed = true
		time.AfterFunc(bystanderDelay, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.owed = false
			c.tell("")
		})
	}
}
