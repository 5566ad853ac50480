package api

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/access"
	"github.com/tidegate/tidegate/internal/document"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/internal/validate"
	"github.com/tidegate/tidegate/queue"
	"github.com/tidegate/tidegate/rollout"
)

// namesValid answers the request itself if a parameter cannot name an app, a location or an environment.
// An empty one is most likely an unset variable, and must not stand for all.
func namesValid(w http.ResponseWriter, query url.Values) bool {
	for _, name := range []string{"app", "location", "environment"} {
		if query.Has(name) && !problem.IsLabel(query.Get(name)) {
			badParameter(w, "%.80q names no %s: a name has lower-case letters, digits and hyphens.", query.Get(name), name)
			return false
		}
	}
	return true
}

// deadJobs lists those of a query's app, location and environment.
func (s *Server) deadJobs(ctx context.Context, query url.Values) ([]rollout.DeadJob, error) {
	homes, err := s.homes(ctx)
	if err != nil {
		return nil, err
	}
	jobs, err := s.Store.DeadJobs(ctx)
	if err != nil {
		return nil, err
	}
	for i, job := range jobs {
		jobs[i].Environment = homes[job.Location]
	}
	differs := func(name, value string) bool { return query.Has(name) && query.Get(name) != value }
	jobs = slices.DeleteFunc(jobs, func(job rollout.DeadJob) bool {
		return differs("app", job.App) || differs("location", job.Location) || differs("environment", cmp.Or(job.Environment, rollout.DefaultEnvironment))
	})
	return jobs, s.judgeJobs(ctx, jobs, homes)
}

// judgeJobs gives each job its State.
func (s *Server) judgeJobs(ctx context.Context, jobs []rollout.DeadJob, homes model.Homes) error {
	ofApp := map[string][]*rollout.DeadJob{}
	for i, job := range jobs {
		ofApp[job.App] = append(ofApp[job.App], &jobs[i])
	}
	batches, err := s.Store.Batches(ctx, slices.Collect(maps.Keys(ofApp)))
	if err != nil {
		return err
	}
	for _, names := range batches {
		records, err := s.records(ctx, names, homes)
		if err != nil {
			return err
		}
		for i, record := range records {
			for _, job := range ofApp[names[i]] {
				job.State = status.JobState(record.App, *job)
			}
		}
	}
	return nil
}

func withActions(job rollout.DeadJob, caller rollout.Caller) rollout.DeadJob {
	switch {
	case access.RefuseApp(caller, job.App) != "" || access.RefuseEnvironment(caller, job.App, job.Environment) != "":
	case job.State == rollout.JobObsolete:
		job.Actions = []rollout.Action{rollout.ActionDrop}
	default:
		job.Actions = []rollout.Action{rollout.ActionReplay, rollout.ActionDrop}
	}
	return job
}

func (s *Server) jobs(w http.ResponseWriter, r *http.Request) {
	if query := r.URL.Query(); namesValid(w, query) {
		listing(func(ctx context.Context) ([]rollout.DeadJob, error) {
			jobs, err := s.deadJobs(ctx, query)
			for i, job := range jobs {
				jobs[i] = withActions(job, callerOf(r))
			}
			return jobs, err
		})(w, r)
	}
}

func (s *Server) job(w http.ResponseWriter, r *http.Request) {
	jobs, err := s.deadJobs(r.Context(), nil)
	switch i := slices.IndexFunc(jobs, func(job rollout.DeadJob) bool { return job.ID == r.PathValue("id") }); {
	case err != nil:
		unavailable(w, err)
	case i < 0:
		fail(w, http.StatusNotFound, "UnknownJob", "There is no dead job %.160q. It may have been replayed or dropped; `tidegate jobs list` shows the rest.", r.PathValue("id"))
	default:
		reply(w, http.StatusOK, withActions(jobs[i], callerOf(r)))
	}
}

func (s *Server) actOnJob(action rollout.Action) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		id := r.PathValue("id")
		app, _, _ := strings.Cut(id, ".")
		if !problem.IsLabel(app) {
			badParameter(w, "%.160q is not a job id. Use one from `tidegate jobs list`.", id)
			return
		}
		if answers, ok := s.command(w, r, rollout.Command{Action: action, Job: id}, app); ok {
			reply(w, statusOf(answers), answers[0])
		}
	}
}

// replay sends one Command for each app that is concerned.
func (s *Server) replay(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	if !namesValid(w, query) {
		return
	}
	if named := query.Has("app") || query.Has("location") || query.Has("environment"); named && query.Has("all") || !named && query.Get("all") != "true" {
		badParameter(w, "Say which jobs to replay: give any of app, location and environment, or else all=true.")
		return
	}
	// An app that is named is asked even with no job listed, which is how a dropped job is taken up again.
	apps := query["app"]
	if apps == nil {
		var ok bool
		if apps, ok = s.appsWithDeadJobs(w, r, query.Get("location")); !ok {
			return
		}
	}
	if answers, ok := s.command(w, r, rollout.Command{Action: rollout.ActionReplay, Location: query.Get("location"), Environment: query.Get("environment")}, apps...); ok {
		reply(w, statusOf(answers), answers)
	}
}

func (s *Server) appsWithDeadJobs(w http.ResponseWriter, r *http.Request, location string) (apps []string, ok bool) {
	jobs, err := s.deadJobs(r.Context(), r.URL.Query())
	if err == nil && len(jobs) == 0 && location != "" {
		var known []rollout.LocationStatus
		known, err = s.Store.Locations(r.Context())
		if err == nil && !slices.ContainsFunc(known, func(l rollout.LocationStatus) bool { return l.Name == location }) {
			fail(w, http.StatusNotFound, "UnknownLocation", "There is no location %s. `tidegate locations` lists them.", location)
			return nil, false
		}
	}
	if err != nil {
		unavailable(w, err)
		return nil, false
	}
	for _, job := range jobs {
		apps = append(apps, job.App)
	}
	slices.Sort(apps)
	return slices.Compact(apps), true
}

// command sends a Command to each of some apps. If it cannot, it answers the request itself.
func (s *Server) command(w http.ResponseWriter, r *http.Request, template rollout.Command, apps ...string) (answers []rollout.Answer, ok bool) {
	request := requestFrom(r, document.Envelope{})
	if err := validate.CheckRequestID(request.ID); err != nil {
		badParameter(w, "Idempotency-Key: %v.", err)
		return nil, false
	}
	requests := make([]queue.Request, len(apps))
	for i, app := range apps {
		command := template
		command.App, command.Reason = app, r.URL.Query().Get("reason")
		request.Document = rollout.Document{Command: &command}
		if problems := validate.Document(request.Document); len(problems) > 0 {
			badParameter(w, "%s.", document.Describe("", problems[0]))
			return nil, false
		}
		if forbidden(w, access.RefuseDocument(callerOf(r), request.Document)) {
			return nil, false
		}
		requests[i] = request
	}
	answers, err := s.ask(r.Context(), callerOf(r), requests...)
	if err != nil {
		unsent(w, err)
	}
	return answers, err == nil
}
