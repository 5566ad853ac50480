// Package fleet keeps every app's row of the overview, and works out again only those that may have changed.
package fleet

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/state"
)

const (
	// keptFor is how long after the last call the memory is given back.
	keptFor = 15 * time.Minute
	// audited is how many records each pass reads in turn whatever their stamps say, to find one that was damaged or edited by hand.
	audited = 20
	// atOnce bounds the sightings that one call to Redis reads.
	atOnce = 200
)

// Mirror has a trimmed copy of each record, and its row. The zero value is ready for use.
type Mirror struct {
	mu sync.Mutex
	// The rows, or the error, are those of the last pass, which began then.
	began time.Time
	rows  []*status.Row
	err   error

	apps   map[string]*entry
	facts  status.Facts
	audits []string
	idle   *time.Timer
}

type entry struct {
	stamp string
	model.Loaded
	// row is nil until it has been worked out again.
	row *status.Row
}

// Rows returns all rows, the most urgent first, as they were at some time after the call began. They must not be changed.
// Calls that wait together share one pass.
func (m *Mirror) Rows(ctx context.Context, store *state.Store, facts func(context.Context) (status.Facts, error)) ([]*status.Row, error) {
	asked := time.Now()
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if !m.began.After(asked) {
		m.began = time.Now()
		// A caller that hangs up must not fail the others, nor waste a long first pass.
		m.rows, m.err = m.pass(context.WithoutCancel(ctx), store, facts)
	}
	if m.idle == nil {
		m.idle = time.AfterFunc(keptFor, m.forget)
	}
	m.idle.Reset(keptFor)
	return m.rows, m.err
}

func (m *Mirror) forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.began, m.rows, m.apps, m.audits = time.Time{}, nil, nil, nil
}

// pass leaves the mirror fit for the next one wherever it fails.
func (m *Mirror) pass(ctx context.Context, store *state.Store, readFacts func(context.Context) (status.Facts, error)) ([]*status.Row, error) {
	stamps, err := store.Stamps(ctx)
	if err != nil {
		return nil, err
	}
	facts, err := readFacts(ctx)
	if err != nil {
		return nil, err
	}
	m.dropOutdated(stamps, facts)
	if err := m.load(ctx, store, stamps); err != nil {
		return nil, err
	}
	if err := m.workOut(ctx, store); err != nil {
		return nil, err
	}
	rows := make([]*status.Row, 0, len(m.apps))
	for _, e := range m.apps {
		if e.row != nil {
			rows = append(rows, e.row)
		}
	}
	slices.SortFunc(rows, status.UrgentFirst)
	return rows, nil
}

// dropOutdated moves on to new facts, and keeps only the records and rows that still hold.
func (m *Mirror) dropOutdated(stamps map[string]string, facts status.Facts) {
	// Records are kept as they were regrouped.
	if m.apps == nil || !reflect.DeepEqual(m.facts.Homes, facts.Homes) {
		m.apps = make(map[string]*entry, len(stamps))
	}
	if len(m.audits) == 0 {
		m.audits = slices.Collect(maps.Keys(stamps))
	}
	due := min(audited, len(m.audits))
	for _, name := range m.audits[:due] {
		delete(m.apps, name)
	}
	changes := status.ChangesBetween(m.facts, facts)
	m.facts, m.audits = facts, m.audits[due:]
	for name, e := range m.apps {
		if e.stamp != stamps[name] {
			delete(m.apps, name)
		} else if e.row != nil && changes.Outdate(e.row) {
			e.row = nil
		}
	}
}

// load reads the records that it lacks.
func (m *Mirror) load(ctx context.Context, store *state.Store, stamps map[string]string) error {
	var names []string
	for name := range stamps {
		if m.apps[name] == nil {
			names = append(names, name)
		}
	}
	batches, err := store.Batches(ctx, names)
	if err != nil {
		return err
	}
	for _, batch := range batches {
		records, err := store.Outlines(ctx, batch)
		if err != nil {
			return err
		}
		for i, record := range records {
			if record.Err == nil {
				record.App.Regroup(m.facts.Homes)
				status.Trim(record.App)
			}
			m.apps[batch[i]] = &entry{stamp: stamps[batch[i]], Loaded: record}
		}
	}
	return nil
}

// workOut makes the rows that it lacks.
func (m *Mirror) workOut(ctx context.Context, store *state.Store) (err error) {
	facts := m.facts
	facts.Others = make(map[string]*model.App, len(m.apps))
	var due []model.Loaded
	for name, e := range m.apps {
		switch {
		case e.Err != nil:
			e.row = status.UnreadableRow(name, e.Err)
		case e.App.Exists():
			if facts.Others[name] = e.App; e.row == nil {
				due = append(due, e.Loaded)
			}
		}
	}
	for records := range slices.Chunk(due, atOnce) {
		if facts.Sightings, err = store.Sightings(ctx, records); err != nil {
			return err
		}
		for _, record := range records {
			m.apps[record.App.Name].row = status.RowOf(record.App, facts)
		}
	}
	return nil
}
