package api

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestRoutesAndTheirParametersAreThoseDescribed(t *testing.T) {
	var openAPI struct {
		Paths map[string]map[string]struct{ Parameters []struct{ Name, In string } }
	}
	if err := json.Unmarshal(description, &openAPI); err != nil {
		t.Fatal(err)
	}
	described, served := map[string][]string{}, map[string][]string{}
	for path, operations := range openAPI.Paths {
		for method, operation := range operations {
			var query []string
			for _, parameter := range operation.Parameters {
				if parameter.In == "query" {
					query = append(query, parameter.Name)
				}
			}
			described[strings.ToUpper(method)+" "+path] = query
		}
	}
	var s Server
	for _, route := range slices.Concat(s.healthRoutes(), s.signInRoutes(), s.apiRoutes()) {
		served[route.method+" "+route.path] = route.query
	}
	if !reflect.DeepEqual(served, described) {
		t.Errorf("served:    %v\ndescribed: %v\nedit paths.yaml, and run go test ./internal/schema -update", served, described)
	}
}

// The server has neither Redis nor NATS, so a call that got past its checks would panic.
func TestMistakesAreRefusedInJSON(t *testing.T) {
	handler := (&Server{}).Handler(true)
	for _, c := range []struct {
		call, header string
		status       int
		says         string
	}{
		{"GET /v1/nothing", "", 404, "openapi.json"},
		{"GET /apps", "", 404, "UnknownPath"},
		{"GET /v1/requests", "", 405, "Use POST"},
		{"DELETE /v1/apps/shop", "", 405, "Use GET"},
		{"POST /v1/jobs/replay?all=true", "Sec-Fetch-Site: cross-site", 403, "another origin"},
		{"POST /v1/jobs/replay", "", 400, "all=true"},
		{"POST /v1/jobs/replay?all=false", "", 400, "all=true"},
		{"POST /v1/jobs/replay?all=true&app=shop", "", 400, "or else"},
		{"POST /v1/jobs/replay?app=", "", 400, "names no app"},
		{"POST /v1/jobs/replay?app=a&app=b", "", 400, "once"},
		{"POST /v1/jobs/replay?app=shop&place=eu-1", "", 400, "takes app, location"},
		{"POST /v1/jobs/replay?app=shop&location=%zz", "", 400, "malformed"},
		{"POST /v1/jobs/replay?app=shop", "Idempotency-Key: é", 400, "ASCII"},
		{"POST /v1/jobs/replay?app=shop&reason=" + strings.Repeat("x", 1001), "", 400, "1000"},
		{"POST /v1/jobs/shop/replay", "", 400, "not a job id"},
		{"POST /v1/jobs/*.eu-1.1/drop", "", 400, "not a job id"},
		{"GET /v1/apps?limit=ten", "", 400, "whole number"},
		{"GET /v1/overview?offset=-1", "", 400, "whole number"},
		{"GET /v1/jobs?location=EU", "", 400, "names no location"},
		{"GET /v1/events?app=*", "", 400, "names no app"},
		{"GET /v1/events?since=yesterday", "", 400, "90m"},
		{"GET /v1/events?follow=maybe", "", 400, "true or false"},
		{"GET /v1/events", "Last-Event-ID: 7", 400, "id line"},
		{"GET /v1/events", "Last-Event-ID: 7-8x", 400, "id line"},
	} {
		method, target, _ := strings.Cut(c.call, " ")
		request, response := httptest.NewRequest(method, target, nil), httptest.NewRecorder()
		if name, value, found := strings.Cut(c.header, ": "); found {
			request.Header.Set(name, value)
		}
		handler.ServeHTTP(response, request)
		var body failure
		err := json.Unmarshal(response.Body.Bytes(), &body)
		if err != nil || response.Code != c.status || !strings.Contains(body.Reason+body.Message, c.says) {
			t.Errorf("%.80s: got %d %s, want %d with %q", c.call, response.Code, response.Body, c.status, c.says)
		}
		if (c.status == http.StatusMethodNotAllowed) != (response.Header().Get("Allow") != "") {
			t.Errorf("%.80s: Allow is %q", c.call, response.Header().Get("Allow"))
		}
	}
}

func TestParseSince(t *testing.T) {
	now := time.Date(2026, 12, 24, 9, 0, 0, 0, time.UTC)
	for text, want := range map[string]time.Time{
		"": {}, "0s": now, "90m": now.Add(-90 * time.Minute), "2026-12-24T10:00:00+01:00": now, "1000-01-01T00:00:00Z": {},
	} {
		if got, err := ParseSince(text, now); err != nil || !got.Equal(want) {
			t.Errorf("%q: got %v, %v, want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"-1h", "60", "2d", "9999-01-01T00:00:00Z"} {
		if got, err := ParseSince(text, now); err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}
