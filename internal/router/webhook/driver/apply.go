package driver

import (
	"context"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/router"
	"github.com/tidegate/tidegate/internal/router/remote"
)

// change is one Apply on one instance.
type change struct {
	at   *instance
	want model.Want
	// route lacks the endpoints that are out of reach, and there is a warning for each.
	route    model.Route
	warnings []string
	// found is what the instance has, if current: it has been read since the last write.
	found   *document
	current bool
	// replaced is what a write that succeeded took the place of, if that was read.
	replaced *document
	err      error
}

func (d *driver) Apply(ctx context.Context, want model.Want, route model.Route) (model.RouteState, error) {
	failed := d.failedLookups(ctx, want, route)
	changes := make([]*change, len(d.instances))
	for i, at := range d.instances {
		changes[i] = &change{at: at, want: want, route: route}
	}
	prepare := func(c *change) error { return d.prepare(ctx, c, failed) }
	var err error
	if len(changes) == 1 || want.Returning() || len(route.Backends) == 0 {
		err = applyApart(ctx, changes, prepare)
	} else {
		err = applyTogether(ctx, changes, prepare)
	}
	var found []*document
	var warnings []string
	for _, c := range changes {
		if !c.current {
			return model.RouteState{}, err
		}
		found, warnings = append(found, c.found), append(warnings, c.warnings...)
	}
	state := report(route, found)
	state.Warnings = router.Distinct(warnings, state.Warnings)
	return state, err
}

// applyApart lets no instance wait for another.
func applyApart(ctx context.Context, changes []*change, prepare func(*change) error) error {
	return advance(changes, func(c *change) error {
		if err := prepare(c); err != nil {
			return err
		}
		return c.commit(ctx)
	})
}

// applyTogether leaves traffic where it was if any instance objects. One that is merely out
// of reach fails the attempt but does not hold up the rest, whose drift could be an outage.
func applyTogether(ctx context.Context, changes []*change, prepare func(*change) error) error {
	_ = advance(changes, func(c *change) error { // Each keeps its own error.
		if err := c.read(ctx); err != nil {
			return err
		}
		if c.found.aheadOf(c.want) {
			return c.at.behind(newDocument(c.want, c.route), c.found)
		}
		return prepare(c)
	})
	if err := objection(changes); err != nil {
		return err
	}
	err := advance(changes, func(c *change) error { return c.commit(ctx) })
	refusal := objection(changes)
	if refusal == nil {
		return err
	}
	// The protocol has no dry run, so a refusal of the write itself is known only now.
	_ = remote.Each(len(changes), len(changes), func(i int) error { return changes[i].undo(ctx) }) // What is left shows in the report.
	return refusal
}

// advance does something to each change that has not failed, all at once. It returns the error that stands for them all.
func advance(changes []*change, do func(*change) error) error {
	err := remote.Each(len(changes), len(changes), func(i int) error {
		if c := changes[i]; c.err == nil {
			c.err = do(c)
		}
		return changes[i].err
	})
	if err != nil && model.AsFault(err).Class == model.Stop {
		return objection(changes)
	}
	return err
}

// objection returns an error that no retry will mend, or nil. Of instances that
// are ahead it is the furthest one's, since a replay must pass them all.
func objection(changes []*change) (err error) {
	for _, c := range changes {
		if c.err != nil && model.AsFault(c.err).Class == model.Stop &&
			(err == nil || model.AsFault(c.err).RouterGeneration > model.AsFault(err).RouterGeneration) {
			err = c.err
		}
	}
	return err
}

// prepare finds out what the instance may be given, and writes nothing.
func (d *driver) prepare(ctx context.Context, c *change, failed map[string]*remote.Lookup) (err error) {
	c.route, c.warnings, err = withinReach(c.want, c.route, failed, func() *document {
		_ = c.read(ctx) // An instance that cannot be read serves nothing that may stay.
		return c.found
	})
	if err != nil || !c.route.Adopt {
		return err
	}
	if err := c.read(ctx); err != nil {
		return err
	}
	return d.checkAdoption(ctx, c.at, c.found, c.route)
}

func (c *change) read(ctx context.Context) (err error) {
	if !c.current {
		c.found, err = c.at.get(ctx, c.route.Name)
		c.current = err == nil
	}
	return err
}

// commit writes the route and reads it back. A repeat, as while endpoints
// drain or another instance is away, only reads: a write may cost a reload.
func (c *change) commit(ctx context.Context) error {
	if c.at.written.was(c.route.Name, c.want.Generation) {
		if err := c.read(ctx); err != nil && model.AsFault(err).Reason == model.ReasonRouterUnreachable {
			return err
		}
	}
	wanted := newDocument(c.want, c.route)
	if !c.current || c.found == nil || c.found.Generation != c.want.Generation || c.found.difference(c.route) != "" {
		before := c.found
		c.current = false
		if err := c.at.write(ctx, wanted); err != nil {
			return err
		}
		c.replaced = before
	}
	c.at.written.note(c.route.Name, c.want.Generation)
	if err := c.read(ctx); err != nil {
		return err
	}
	if c.found.aheadOf(c.want) {
		return c.at.behind(wanted, c.found)
	}
	if difference := c.found.difference(c.route); difference != "" {
		return model.Faultf(model.Retry, model.ReasonReadBackDiffers,
			"%s accepted the change, but %s: check that it applies writes, and that nothing else writes this route", c.at, difference)
	}
	return nil
}

// undo puts back the backends that commit replaced, if they were Tidegate's.
// It keeps the new generation, so it can never overwrite a later change.
func (c *change) undo(ctx context.Context) error {
	if old := c.replaced; len(old.serving()) > 0 && old.Generation > 0 {
		back := newDocument(c.want, c.route)
		back.Backends, c.current = old.Backends, false
		if err := c.at.write(ctx, back); err != nil {
			return err
		}
	} else if c.err != nil && model.AsFault(c.err).Class != model.Stop {
		return c.err
	}
	return c.read(ctx)
}
