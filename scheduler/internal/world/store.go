package world

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler/internal/leader"
)

// Store stands for Redis. Records are kept part by part as JSON, and a commit
// writes only the parts that it names, as the real one does.
type Store struct {
	Locations map[string]rollout.Location
	Freezes   map[string]rollout.Freeze
	model.Catalog
	Owners map[model.RouteKey]string
	Dead   map[string]rollout.DeadJob
	Timers map[string]time.Time

	records map[string]record
	// wants is by location, then by app.
	wants map[string]record
	// shared is by app, then by a run's number.
	shared    map[string]map[int][]byte
	jobs      map[model.Ticket][]byte
	claims    map[model.Ticket]time.Time
	locks     map[string]lock
	results   [][]byte
	surveys   map[string]model.Survey
	sightings map[model.SiteKey][]model.RouteState
	answers   map[model.RequestKey]rollout.Answer
	// cursor counts the requests that have been handled.
	cursor int
	uptime time.Duration
}

type record map[string][]byte

func newStore() *Store {
	return &Store{
		Catalog:   model.Catalog{Policies: map[string]rollout.Policy{}, Environments: map[string]rollout.Environment{}},
		Locations: map[string]rollout.Location{}, Owners: map[model.RouteKey]string{}, Dead: map[string]rollout.DeadJob{},
		Freezes: map[string]rollout.Freeze{}, surveys: map[string]model.Survey{}, sightings: map[model.SiteKey][]model.RouteState{},
		Timers: map[string]time.Time{}, records: map[string]record{}, wants: map[string]record{}, jobs: map[model.Ticket][]byte{},
		claims: map[model.Ticket]time.Time{}, locks: map[string]lock{}, answers: map[model.RequestKey]rollout.Answer{},
		shared: map[string]map[int][]byte{},
	}
}

// encode and decode panic, since only a type that cannot be stored makes them fail.
func encode[T any](value T) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}

func decode[T any](encoded []byte) (value T) {
	if err := json.Unmarshal(encoded, &value); err != nil {
		panic(err)
	}
	return value
}

// put stores a field, or deletes it if the value is nil.
func put[T any](records map[string]record, key, field string, value *T) {
	if value == nil {
		delete(records[key], field)
		return
	}
	if records[key] == nil {
		records[key] = record{}
	}
	records[key][field] = encode(value)
}

func (s *Store) commit(commit model.Commit) {
	for _, change := range commit.Changes {
		s.record(change)
		s.share(change)
		s.jobsAndTimer(change)
	}
	for name, location := range commit.Locations {
		leader.Update(s.Locations, name, location)
	}
	for name, freeze := range commit.Freezes {
		leader.Update(s.Freezes, name, freeze)
	}
	for name, policy := range commit.Policies {
		leader.Update(s.Policies, name, policy)
	}
	for name, environment := range commit.Environments {
		leader.Update(s.Environments, name, environment)
	}
	s.issue(commit.Issued)
	maps.Copy(s.answers, commit.Answers)
	if commit.Cursor != nil {
		s.cursor = int(commit.Cursor.Sequence)
	}
	s.results = s.results[commit.ResultsUsed:]
}

func (s *Store) record(change model.Change) {
	app := change.App
	if change.Header {
		put(s.records, app.Name, "header", &app.Header)
	}
	if change.History {
		put(s.records, app.Name, "history", &app.History)
	}
	if change.Declared {
		put(s.records, app.Name, "declared", app.Declared)
	}
	for _, number := range change.Manifests {
		put(s.records, app.Name, "ship:"+strconv.Itoa(number), app.Manifests[number])
	}
	for _, number := range change.Specs {
		put(s.records, app.Name, "spec:"+strconv.Itoa(number), app.Specs[number])
	}
	for _, number := range change.Trails {
		put(s.records, app.Name, "trail:"+strconv.Itoa(number), app.Trails[number])
	}
	for _, location := range change.Sites {
		put(s.records, app.Name, "site:"+location, app.Sites[location])
	}
	for _, location := range change.Wants {
		put(s.wants, location, app.Name, wantOf(app.Sites[location]))
	}
	for _, route := range change.Claimed {
		s.Owners[route] = app.Name
	}
	for _, route := range change.Released {
		delete(s.Owners, route)
	}
	if change.Deleted {
		delete(s.records, app.Name)
	}
}

func (s *Store) share(change model.Change) {
	app := change.App
	if s.shared[app.Name] == nil {
		s.shared[app.Name] = map[int][]byte{}
	}
	for _, number := range change.Specs {
		if app.Specs[number] == nil {
			delete(s.shared[app.Name], number)
		}
	}
	maps.Copy(s.shared[app.Name], change.Shared)
}

func wantOf(site *model.Site) *model.Want {
	if site == nil || len(site.Want.Routes) == 0 {
		return nil
	}
	return &site.Want
}

func (s *Store) jobsAndTimer(change model.Change) {
	for _, job := range change.Died {
		s.Dead[job.ID] = job
	}
	for _, id := range change.Cleared {
		delete(s.Dead, id)
	}
	s.issue(change.Issued)
	for _, ticket := range change.Withdrawn {
		delete(s.jobs, ticket)
		delete(s.claims, ticket)
	}
	if s.Timers[change.App.Name] = change.WakeAt; change.WakeAt.IsZero() {
		delete(s.Timers, change.App.Name)
	}
}

func (s *Store) issue(jobs []model.Job) {
	for _, job := range jobs {
		s.jobs[job.Ticket] = encode(job)
	}
}

func (s *Store) snapshot() model.Snapshot {
	snapshot := model.Snapshot{Locations: maps.Clone(s.Locations), Freezes: maps.Clone(s.Freezes), Owners: maps.Clone(s.Owners)}
	snapshot.Policies, snapshot.Environments = maps.Clone(s.Policies), maps.Clone(s.Environments)
	for _, ticket := range s.Jobs() {
		snapshot.Jobs = append(snapshot.Jobs, decode[model.Job](s.jobs[ticket]))
	}
	return snapshot
}

func (s *Store) poll(now time.Time) model.Poll {
	poll := model.Poll{Now: now, Uptime: s.uptime}
	for _, stored := range s.results {
		poll.Results = append(poll.Results, decode[model.Result](stored))
	}
	for app, at := range s.Timers {
		if !at.After(now) {
			poll.Due = append(poll.Due, app)
		} else if poll.NextWake.IsZero() || at.Before(poll.NextWake) {
			poll.NextWake = at
		}
	}
	return poll
}

// Apps implements leader.Store.
func (s *Store) Apps(names []string) (records []model.Loaded, _ error) {
	for _, name := range names {
		records = append(records, model.Loaded{App: s.App(name)})
	}
	return records, nil
}

// Timed implements leader.Store.
func (s *Store) Timed() ([]string, error) { return sortedKeys(s.Timers), nil }

// App reads a record. An app that does not exist has no versions.
func (s *Store) App(name string) *model.App {
	app := model.NewApp(name)
	for field, value := range s.records[name] {
		switch kind, id, _ := strings.Cut(field, ":"); kind {
		case "header":
			app.Header = decode[model.Header](value)
		case "history":
			app.History = decode[[]rollout.HistoryEntry](value)
		case "declared":
			app.Declared = decode[*rollout.AppSpec](value)
		case "ship":
			app.Manifests[decode[int]([]byte(id))] = decode[*model.Manifest](value)
		case "spec":
			app.Specs[decode[int]([]byte(id))] = decode[*model.Spec](value)
		case "trail":
			app.Trails[decode[int]([]byte(id))] = decode[*model.Trail](value)
		case "site":
			app.Sites[id] = decode[*model.Site](value)
		}
	}
	return app
}

// Want returns what an app wants of a location's router. It has no routes if that is nothing.
func (s *Store) Want(location, app string) model.Want {
	if stored := s.wants[location][app]; stored != nil {
		return decode[model.Want](stored)
	}
	return model.Want{}
}

// Jobs lists the attempts that are owed.
func (s *Store) Jobs() []model.Ticket { return slices.SortedFunc(maps.Keys(s.jobs), byTicket) }

func byTicket(a, b model.Ticket) int {
	return cmp.Or(cmp.Compare(a.Location, b.Location), cmp.Compare(a.App, b.App), cmp.Compare(a.Attempt, b.Attempt), cmp.Compare(a.Kind, b.Kind))
}

// audit finds a part of a record that a decision changed and that was not stored.
func (s *Store) audit(app *model.App) error {
	whole := newStore()
	whole.record(model.Change{
		App: app, Header: app.Exists(), Declared: true, Manifests: slices.Collect(maps.Keys(app.Manifests)), History: len(app.History) > 0 || s.records[app.Name]["history"] != nil,
		Specs: slices.Collect(maps.Keys(app.Specs)), Trails: slices.Collect(maps.Keys(app.Trails)), Sites: sortedKeys(app.Sites), Wants: sortedKeys(app.Sites),
	})
	decided, stored := whole.records[app.Name], s.records[app.Name]
	for _, field := range slices.Concat(sortedKeys(decided), sortedKeys(stored)) {
		if !bytes.Equal(decided[field], stored[field]) {
			return fmt.Errorf("%s of %s is stored as\n%s\nbut was decided as\n%s", field, app.Name, stored[field], decided[field])
		}
	}
	for _, location := range sortedKeys(s.Locations) {
		if decided, stored := whole.wants[location][app.Name], s.wants[location][app.Name]; !bytes.Equal(decided, stored) {
			return fmt.Errorf("what %s wants in %s is stored as\n%s\nbut was decided as\n%s", app.Name, location, stored, decided)
		}
	}
	return nil
}
