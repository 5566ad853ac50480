package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/traffic"
	"github.com/tidegate/tidegate/rollout"
)

// App is all that is known about one app. Its parts are stored apart, so that
// a decision writes only those that it changed.
type App struct {
	Header
	// Specs holds each version's document and plan, by rollout number.
	Specs map[int]*Spec
	// Sites holds the app's state in each location, by location name.
	Sites   map[string]*Site
	History []rollout.HistoryEntry
	// Declared is the app's App document, or nil. It is never changed, only replaced.
	Declared *rollout.AppSpec
	// Manifests holds what each Ship was resolved to, by its number.
	Manifests map[int]*Manifest
	// Trails holds what each run has been through, by its number.
	Trails map[int]*Trail
	// stored is what Changes compares the record with.
	stored *outline
}

// NewApp returns the record of an app that has no versions yet.
func NewApp(name string) *App {
	return &App{
		Header: Header{Format: FirstFormat, Name: name},
		Specs:  map[int]*Spec{}, Sites: map[string]*Site{}, Manifests: map[int]*Manifest{}, Trails: map[int]*Trail{},
	}
}

// Weight is roughly how many bytes the record takes.
func (a *App) Weight() int { return With(Fingerprint{}, a).weight }

// Exists reports whether there is anything to store.
func (a *App) Exists() bool {
	return len(a.Versions)+len(a.Ships)+len(a.Exemptions) > 0 || a.Declared != nil
}

// Forget empties one line of the record.
func (a *App) Forget() {
	a.Versions, a.Forgotten, a.Weights, a.Specs, a.Sites = nil, nil, nil, map[int]*Spec{}, map[string]*Site{}
}

// ForgetAll empties the record but for its App document. Without one, it is then deleted.
func (a *App) ForgetAll() {
	declared, stored := a.Declared, a.stored
	*a = *NewApp(a.Name)
	a.Declared, a.stored = declared, stored
}

// SameJSON compares two values in the form in which they are stored.
func SameJSON[T any](a, b T) bool {
	first, errA := json.Marshal(a)
	second, errB := json.Marshal(b)
	return errA == nil && errB == nil && bytes.Equal(first, second)
}

// SiteIn returns the app's site in a location, and makes it if there is none.
func (a *App) SiteIn(location string) *Site {
	if a.Sites[location] == nil {
		a.Sites[location] = &Site{Location: location, Synced: true, Want: Want{App: a.Name, Location: location}}
	}
	return a.Sites[location]
}

// SitesWhere returns the sites that pass a test, in the order of their names.
func (a *App) SitesWhere(test func(*Site) bool) (sites []*Site) {
	for _, site := range a.Sites {
		if test(site) {
			sites = append(sites, site)
		}
	}
	slices.SortFunc(sites, func(a, b *Site) int { return cmp.Compare(a.Location, b.Location) })
	return sites
}

// SortedSites returns all sites, in the order of their names.
func (a *App) SortedSites() []*Site { return a.SitesWhere(AnySite) }

// Globals returns the sites whose router is a global one.
func (a *App) Globals() []*Site { return a.SitesWhere(func(s *Site) bool { return len(s.Merges) > 0 }) }

// Header is the part of an app's record that belongs to no single location.
type Header struct {
	Format     int    `json:"format"`
	Name       string `json:"name"`
	LastNumber int    `json:"lastNumber"`
	// Versions are the runs of all environments, the oldest first. Forgotten and Weights are those of the default one.
	Versions []*Version `json:"versions"`
	// Forgotten names versions that have left Versions, so that they still count as older.
	Forgotten []string `json:"forgotten,omitempty"`
	// Weights is the request that is being followed, if any.
	Weights *Weights `json:"split,omitempty"`
	// Lines has an entry for each other environment in which the app has runs.
	Lines map[string]Line `json:"lines,omitempty"`
	// Ships come oldest first.
	Ships      []*Ship     `json:"ships,omitempty"`
	LastShip   int         `json:"lastShip,omitempty"`
	Exemptions []Exemption `json:"exemptions,omitempty"`
}

// Weights is a request for fixed shares, which sets the plans aside. The members that it steers are Held.
type Weights struct {
	RequestID string `json:"requestId"`
	Actor     string `json:"actor"`
	// Goals sum to traffic.All, by rollout number.
	Goals map[int]traffic.Share `json:"goals"`
	// Increment is 0 if all moves at once.
	Increment traffic.Share `json:"increment,omitempty"`
	Interval  time.Duration `json:"interval,omitempty"`
	Paused    bool          `json:"paused,omitempty"`
	// Overridden identifies the freezes that do not hold it.
	Overridden []string `json:"overridden,omitempty"`
	// Reached and Message say how far it has come.
	Reached bool   `json:"reached,omitempty"`
	Message string `json:"message"`
}

// Version returns the rollout with a number, or nil.
func (h *Header) Version(number int) *Version {
	if i := slices.IndexFunc(h.Versions, func(v *Version) bool { return v.Number == number }); i >= 0 {
		return h.Versions[i]
	}
	return nil
}

// Newest returns the newest run that passes a test, or nil.
func (h *Header) Newest(test func(*Version) bool) *Version {
	for _, v := range slices.Backward(h.Versions) {
		if test(v) {
			return v
		}
	}
	return nil
}

// LatestRun returns the newest run of a version, or of any if the name is "".
func (h *Header) LatestRun(version string) *Version {
	return h.Newest(func(v *Version) bool { return version == "" || v.Name == version })
}

// NewestSubmitted returns the newest run that is not a rollback to an earlier version, or nil.
func (h *Header) NewestSubmitted() *Version {
	return h.Newest(func(v *Version) bool { return v.Restores == 0 })
}

// Goal returns what the Weights request asks for a member. They name versions, so in each location
// a version's goal belongs to its newest run there, whichever run it is stored for.
func (h *Header) Goal(site *Site, m *Member) (goal traffic.Share) {
	if h.Weights == nil || slices.ContainsFunc(site.Members, func(newer *Member) bool {
		return newer.Number > m.Number && newer.Version == m.Version && !newer.Leaving && !newer.Removing
	}) {
		return 0
	}
	for number, share := range h.Weights.Goals {
		if v := h.Version(number); v != nil && v.Name == m.Version {
			goal += share
		}
	}
	return goal
}

// Loaded is an app's record, or the reason why that one record cannot be read.
type Loaded struct {
	App *App
	Err error
}
