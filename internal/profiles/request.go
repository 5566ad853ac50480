package profiles

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/problem"
)

// maxSeconds is the longest that a CPU profile may measure.
const maxSeconds = 300

// Request is the query of a call for a profile, with its defaults filled in.
type Request struct {
	// Version is "" for the newest that runs, and Route for the version's first.
	Version, Route string
	kind           string
	// port is 0 for each endpoint's own.
	port int
	// target is the path and query that each endpoint is asked for.
	target   string
	duration time.Duration
}

// ParseRequest reads the query of a call for a profile.
func ParseRequest(query url.Values) (Request, error) {
	request := Request{Version: query.Get("version"), Route: query.Get("route"), kind: cmp.Or(query.Get("type"), "cpu")}
	port, err := strconv.ParseUint(query.Get("port"), 10, 16)
	if query.Has("port") && (err != nil || port == 0) {
		return request, fmt.Errorf("%.80q is not a port: give a number from 1 to 65535", query.Get("port"))
	}
	request.port = int(port)
	path := cmp.Or(query.Get("path"), "/debug/pprof")
	if len(path) > 2048 || strings.ContainsAny(path, "?#") || strings.Contains(path, "://") {
		return request, fmt.Errorf("%.80q is not a path: give only the part before /heap, such as /debug/pprof", path)
	}
	// A request to a pod goes through the API server, and such a path could reach the API server itself.
	if problem.HasDotSegment(path) {
		return request, fmt.Errorf("%.80q has .. in it: write the path out", path)
	}
	folder := (&url.URL{Path: strings.TrimSuffix("/"+strings.Trim(path, "/"), "/")}).EscapedPath()
	switch seconds, err := strconv.Atoi(cmp.Or(query.Get("seconds"), "30")); {
	case request.kind == "heap" && query.Has("seconds"):
		return request, errors.New("a heap profile is of one moment: leave out seconds")
	case request.kind == "heap":
		request.target = folder + "/heap"
	case request.kind != "cpu":
		return request, fmt.Errorf("%.80q is not a type of profile: use cpu or heap", request.kind)
	case err != nil || seconds < 1 || seconds > maxSeconds:
		return request, fmt.Errorf("%.80q is not a length for a profile: give seconds from 1 to %d", query.Get("seconds"), maxSeconds)
	default:
		request.target, request.duration = fmt.Sprintf("%s/profile?seconds=%d", folder, seconds), time.Duration(seconds)*time.Second
	}
	return request, nil
}

// running reports whether a member's servers should be up: its wave has begun, and it is not on its way out.
func running(m *model.Member) bool { return (m.Routed || m.Served) && !m.Removing && !m.Killed }

// NewestRunning names the newest version that runs somewhere and was not rolled back, or is "".
func NewestRunning(app *model.App) string {
	var newest model.Member
	for _, site := range app.Sites {
		for _, m := range site.Members {
			if running(m) && !m.Leaving && m.Number > newest.Number {
				newest = *m
			}
		}
	}
	return newest.Version
}

// Endpoints returns the version's endpoints in each location where it runs.
func (request Request) Endpoints(app *model.App) map[string][]string {
	found := map[string][]string{}
	for location, site := range app.Sites {
		var endpoints []string
		for _, m := range site.Members {
			if m.Version == request.Version && running(m) {
				// A later run of the version has its present addresses.
				endpoints = m.Endpoints(cmp.Or(request.Route, m.Routes[0].Name))
			}
		}
		if len(endpoints) > 0 {
			found[location] = endpoints
		}
	}
	return found
}

// address is what is asked for an endpoint. A Service keeps its port, which leads to the pods.
func (request Request) address(endpoint string, service bool) string {
	if service || request.port == 0 {
		return endpoint
	}
	return endpoint[:strings.LastIndexByte(endpoint, ':')+1] + strconv.Itoa(request.port)
}
