package model

import (
	"maps"
	"slices"

	"github.com/tidegate/tidegate/rollout"
)

// outline is enough of a record to tell later what has changed in it.
type outline struct {
	header, history Fingerprint
	specs           map[int]*Spec
	manifests       map[int]*Manifest
	trails          map[int]*Trail
	declared        *rollout.AppSpec
	uses            []RouteKey
	exists          bool
	sites           map[string]siteOutline
	// digests has that of each run's Shared that was stored since the record was read.
	digests map[int]string
}

type siteOutline struct {
	whole, want Fingerprint
	// The rest is what the site has outside its own record.
	attempts []Ticket
	claims   []RouteKey
	dead     []string
}

// AnySite is a test that every site passes.
func AnySite(*Site) bool { return true }

// Track takes the record to be as it is stored, unless Changes is following it already.
func (a *App) Track() {
	if a.stored == nil {
		a.stored = &outline{sites: make(map[string]siteOutline, len(a.Sites)), digests: map[int]string{}}
		a.Changes(AnySite)
	}
}

// Changes finds what has changed in the record since it was last called, or since Track: the parts
// to store, and the attempts, claims on routes and dead jobs that have come or gone with them.
// Of the sites that are still there, it looks only at those that may differ.
func (a *App) Changes(mayDiffer func(*Site) bool) Change {
	was, c := a.stored, Change{App: a}
	c.Deleted, was.exists = was.exists && !a.Exists(), a.Exists()
	if a.Format < Format && a.outgrowsFirstFormat() {
		a.Format = Format
	}
	c.Header = c.differs(&was.header, With(Fingerprint{}, &a.Header))
	c.History = c.differs(&was.history, With(Fingerprint{}, &a.History))
	c.Specs, c.Manifests = replaced(&c, &was.specs, a.Specs, Weigh), replaced(&c, &was.manifests, a.Manifests, Weigh)
	c.Trails = replaced(&c, &was.trails, a.Trails, (*Trail).weight)
	for _, number := range c.Specs {
		delete(was.digests, number)
	}
	if was.declared != a.Declared {
		c.Declared, was.declared, c.weight = true, a.Declared, c.weight+With(Fingerprint{}, a.Declared).weight
	}
	uses := a.uses()
	c.Claimed, c.Released, was.uses = appendMissing(nil, uses, was.uses), appendMissing(nil, was.uses, uses), uses
	changed := map[string]Fingerprint{}
	for location, site := range a.Sites {
		if !mayDiffer(site) {
			continue
		}
		if whole := With(Fingerprint{}, site); whole != was.sites[location].whole {
			changed[location] = whole
		}
	}
	for location := range was.sites {
		if a.Sites[location] == nil {
			changed[location] = Fingerprint{}
		}
	}
	c.Sites = slices.Sorted(maps.Keys(changed))
	for _, location := range c.Sites {
		c.compareSite(location, changed[location])
	}
	return c
}

// outgrowsFirstFormat reports whether the record has parts that the first release would drop, and take what is left for all of it.
func (a *App) outgrowsFirstFormat() bool {
	for _, site := range a.Sites {
		if !site.Hosts.IsZero() {
			return true
		}
	}
	for _, spec := range a.Specs {
		if workload := spec.Rollout.Workload; workload != nil && workload.InPlace != nil {
			return true
		}
		for _, c := range spec.Rollout.Checks {
			if p := c.Compare; c.Metric != nil || p != nil && (p.Source+p.Preset+p.Histogram != "" || p.Percentile != 0) {
				return true
			}
		}
	}
	return len(a.Lines)+len(a.Ships)+len(a.Exemptions) > 0 || a.Declared != nil
}

// replaced returns the numbers under which some parts, which are never changed in place, have come, gone or been replaced.
func replaced[T any](c *Change, was *map[int]*T, now map[int]*T, weigh func(*T) int) (numbers []int) {
	for number, part := range now {
		if (*was)[number] != part {
			numbers, c.weight = append(numbers, number), c.weight+weigh(part)
		}
	}
	for number := range *was {
		if now[number] == nil {
			numbers = append(numbers, number)
		}
	}
	if numbers != nil {
		slices.Sort(numbers)
		*was = maps.Clone(now)
	}
	return numbers
}

// differs replaces a part's fingerprint, and reports whether the part must be stored.
func (c *Change) differs(was *Fingerprint, now Fingerprint) bool {
	if *was == now {
		return false
	}
	*was, c.weight = now, c.weight+now.weight
	return true
}

func (c *Change) compareSite(location string, whole Fingerprint) {
	stored := c.App.stored.sites
	was, now := stored[location], siteOutline{}
	if site := c.App.Sites[location]; site == nil {
		delete(stored, location)
	} else {
		now = siteOutline{whole: whole, want: With(Fingerprint{}, &site.Want), attempts: site.attempts(), claims: site.claims()}
		for _, job := range site.Dead {
			now.dead = append(now.dead, job.ID)
			if !slices.Contains(was.dead, job.ID) {
				c.Died = append(c.Died, job)
			}
		}
		stored[location] = now
	}
	c.weight += whole.weight
	if c.differs(&was.want, now.want) {
		c.Wants = append(c.Wants, location)
	}
	c.Withdrawn = appendMissing(c.Withdrawn, was.attempts, now.attempts)
	c.Claimed, c.Released = appendMissing(c.Claimed, now.claims, was.claims), appendMissing(c.Released, was.claims, now.claims)
	c.Cleared = appendMissing(c.Cleared, was.dead, now.dead)
}

// appendMissing appends those of some items that others lack.
func appendMissing[T comparable](to, items, others []T) []T {
	for _, item := range items {
		if !slices.Contains(others, item) {
			to = append(to, item)
		}
	}
	return to
}

// Ticket names an attempt at a job in the site.
func (s *Site) Ticket(kind Kind, attempt int64) Ticket {
	return Ticket{App: s.Want.App, Location: s.Location, Kind: kind, Attempt: attempt}
}

// attempts returns those in flight.
func (s *Site) attempts() (tickets []Ticket) {
	if s.Work != nil && s.Work.Attempt != 0 {
		tickets = append(tickets, s.Ticket(KindRoute, s.Work.Attempt))
	}
	for _, workload := range s.Workloads {
		if workload.Work.Attempt != 0 {
			tickets = append(tickets, s.Ticket(KindWorkload, workload.Work.Attempt))
		}
	}
	if f := s.Followed; f != nil && f.Work.Attempt != 0 {
		tickets = append(tickets, s.Ticket(KindFollow, f.Work.Attempt))
	}
	for _, m := range s.Members {
		if m.Probe != nil {
			tickets = append(tickets, s.Ticket(KindProbe, m.Probe.Attempt))
		}
		if m.Reading != nil {
			tickets = append(tickets, s.Ticket(KindProbe, m.Reading.Attempt))
		}
	}
	for _, work := range s.Hosts.Works() {
		if work.Attempt != 0 {
			tickets = append(tickets, s.Ticket(KindHost, work.Attempt))
		}
	}
	for _, host := range s.Hosts.Moving {
		if host.Probe != nil {
			tickets = append(tickets, s.Ticket(KindProbe, host.Probe.Attempt))
		}
	}
	return tickets
}

// claims returns the routes that no other app may use.
func (s *Site) claims() (keys []RouteKey) {
	claim := func(route string) { keys = appendMissing(keys, []RouteKey{{Location: s.Location, Route: route}}, keys) }
	for _, m := range s.Members {
		for _, route := range m.Routes {
			claim(route.Claim(route.Name))
		}
	}
	for _, route := range s.Merges {
		claim(route)
	}
	if f := s.Followed; f != nil {
		claim(f.Claim())
		for _, route := range f.Routes {
			claim(route.Claim(route.Name))
		}
	}
	// No route has such a name. It keeps the location from being deleted under the workloads.
	if len(s.Workloads) > 0 {
		claim("workloads of " + s.Want.App)
	}
	return keys
}

// Weight is roughly how many bytes a commit writes for the change.
func (c *Change) Weight() int {
	issued, events := c.Issued, c.Events // Pointers into the change would move all of it to the heap.
	return c.weight + Weigh(&issued) + Weigh(&events)
}
