package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/client"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/internal/validate"
	"github.com/tidegate/tidegate/rollout"
)

// fleet is what Rollouts are planned against: the files' own Locations, and what a server adds.
type fleet struct {
	locations map[string]rollout.Location
	// apps is nil unless a server was read. It then has each Rollout's app, with no versions if it is new.
	apps map[string]rollout.AppStatus
	// divided means that there are Environments.
	divided bool
}

// plansAlone reports whether a document is a Rollout that no Policy or Environment has to complete. The others are checked by a rehearsal.
func (f fleet) plansAlone(in input) bool {
	r := in.Rollout
	if r == nil || r.Policy+r.Environment != "" || len(r.Parameters) > 0 || f.divided && r.Placement != nil {
		return false
	}
	encoded, _ := json.Marshal(r) // It was encoded when it was read.
	return !plan.ParameterPattern.Match(encoded)
}

// check plans each Rollout against the files' own Locations, and against the server's where those are not enough.
func check(ctx context.Context, s *session, inputs []input) (fleet, []string, error) {
	locations, problems := ownLocations(inputs)
	known, own := fleet{locations: locations}, len(locations)
	known.divided = slices.ContainsFunc(inputs, func(in input) bool { return in.Environment != nil })
	var serverErr error
	if s.api != nil && slices.ContainsFunc(inputs, func(in input) bool { return known.plansAlone(in) && !covers(locations, *in.Rollout) }) {
		if serverErr = s.api.Retry(ctx, func() error { return known.read(ctx, s, inputs) }); serverErr != nil {
			if client.Absent(serverErr) {
				serverErr = fmt.Errorf("%w\nThe server was asked because the files lack a Location that a Rollout needs", serverErr)
			}
			// If the files do define Locations, they may be enough, or the missing one may be a typing mistake.
			if own == 0 || ctx.Err() != nil {
				return known, problems, serverErr
			}
		}
	}
	current, ofLocations := map[string][]string{}, len(problems)
	for name, app := range known.apps {
		current[name] = currentLocations(app)
	}
	for i, in := range inputs {
		// With no API to ask for the missing Locations, the plan is left to the scheduler.
		if known.plansAlone(in) && (s.api != nil || covers(locations, *in.Rollout)) {
			var found []rollout.Problem
			inputs[i].plan, found = validate.InLocations(*in.Rollout, locations, current[in.App()])
			problems, current[in.App()] = append(problems, in.describe(found)...), inputs[i].plan.Locations
		}
	}
	switch {
	case serverErr == nil:
	case len(problems) == 0:
		if !client.Absent(serverErr) {
			s.warn(serverErr.Error())
		}
		s.warn("the server cannot be read, so the placement is among the files' Locations alone; a server also counts its own, and keeps an app where it runs")
		return known, nil, nil
	case !client.Absent(serverErr): // There is a server, which may well have what the files lack.
		problems = problems[:ofLocations]
	}
	return known, problems, serverErr
}

// checkOnServer rehearses several documents if check could not plan them all, so that a mistake in a later one keeps all from being sent.
// Any other refusal is left for the document itself to get, since a repeated request would not get it.
func checkOnServer(ctx context.Context, s *session, inputs []input) error {
	unchecked := func(in input) bool {
		return in.Policy != nil || in.Environment != nil || in.AppSpec != nil || in.Ship != nil || in.Rollout != nil && in.plan.Locations == nil
	}
	if s.api == nil || len(inputs) < 2 || !slices.ContainsFunc(inputs, unchecked) {
		return nil
	}
	inputs = locationsFirst(inputs)
	rehearsed, err := s.api.Plan(ctx, documentsOf(inputs), false)
	if errors.Is(err, client.ErrCannotPlan) {
		return nil
	}
	for i, outcome := range rehearsed.Outcomes {
		if outcome.Answer.Reason == "InvalidDocument" {
			s.printProblems(inputs[i].describe(outcome.Answer.Problems))
			return exitFailed
		}
	}
	return err
}

func ownLocations(inputs []input) (locations map[string]rollout.Location, problems []string) {
	locations = map[string]rollout.Location{}
	first := map[string]input{}
	for _, in := range inputs {
		if in.Location == nil {
			continue
		}
		name := in.Location.Name
		if earlier, seen := first[name]; !seen {
			first[name], locations[name] = in, *in.Location
		} else if !reflect.DeepEqual(earlier.Location, in.Location) {
			message := fmt.Sprintf("location %s is already defined differently at %s:%d; rename one, or remove it", name, earlier.file, earlier.Line)
			problems = append(problems, in.describe([]rollout.Problem{{Field: "name", Message: message}})...)
		}
	}
	return locations, problems
}

// covers reports whether a rollout's plan depends on these locations alone. A placement's never does.
func covers(locations map[string]rollout.Location, r rollout.Rollout) bool {
	unknown := func(name string) bool { _, known := locations[name]; return !known }
	return r.Placement == nil && !slices.ContainsFunc(r.Locations, unknown) &&
		!slices.ContainsFunc(r.Routes, func(route rollout.Route) bool { return route.Global != "" && unknown(route.Global) })
}

// read adds what the server knows, or nothing if it fails.
func (f *fleet) read(ctx context.Context, s *session, inputs []input) error {
	stored, err := s.api.Locations(ctx)
	if err != nil {
		return err
	}
	environments, err := s.api.Documents(ctx, "Environment", nil)
	if err != nil && !errors.Is(err, client.ErrNoDocuments) {
		return err
	}
	apps := map[string]rollout.AppStatus{}
	for _, in := range inputs {
		if _, done := apps[in.App()]; in.Rollout != nil && !done {
			if apps[in.App()], err = s.api.AppIfAny(ctx, in.App()); err != nil {
				return err
			}
		}
	}
	for _, l := range stored {
		if _, own := f.locations[l.Name]; !own {
			f.locations[l.Name] = l.Location
		}
	}
	f.apps, f.divided = apps, f.divided || len(environments) > 0
	return nil
}

// currentLocations returns those that a placement keeps: the locations of the newest rollout that was not withdrawn.
func currentLocations(app rollout.AppStatus) (names []string) {
	for _, v := range app.Versions {
		if !v.Phase.Final() || v.Phase == rollout.PhaseCompleted {
			for _, l := range v.Locations {
				names = append(names, l.Name)
			}
			break
		}
	}
	return names
}
