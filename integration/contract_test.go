package integration

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/oauth2"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/internal/testenv/provider"
	"github.com/tidegate/tidegate/rollout"
)

const openAPIFile = "../docs/schemas/openapi.json"

// contract calls the API, and holds each response against the description.
type contract struct {
	t           *testing.T
	url, token  string
	description *openapi3.T
	schemas     *jsonschema.Compiler
	succeeded   map[string]bool
}

func newContract(t *testing.T, sys *system) contract {
	description, err := openapi3.NewLoader().LoadFromFile(openAPIFile)
	if err != nil {
		t.Fatal(err)
	}
	schemas := jsonschema.NewCompiler()
	schemas.AssertFormat()
	return contract{t, sys.apiURL, "", description, schemas, map[string]bool{}}
}

func (c contract) validate(schema, text string) error {
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	return cmp.Or(err, c.schemas.MustCompile(schema).Validate(value))
}

// call takes an operation as it is described, a query if any, and the value of the path's parameter.
func (c contract) call(operation, value, body string, want int) string {
	c.t.Helper()
	method, target, _ := strings.Cut(operation, " ")
	request, _ := http.NewRequest(method, c.url+strings.NewReplacer("{app}", value, "{id}", value, "{name}", value, "{kind}", value, "{provider}", value).Replace(target), strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+c.token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		c.t.Fatal(err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != want {
		c.t.Fatalf("%s: %s (%v), want %d: %s", operation, response.Status, err, want, content)
	}
	path, _, _ := strings.Cut(target, "?")
	responses := c.description.Paths.Value(path).GetOperation(method).Responses
	described := cmp.Or(responses.Status(want), responses.Default())
	mediaType, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
	if described.Value.Content[mediaType] == nil {
		c.t.Fatalf("%s: %d is not described as %s", operation, want, mediaType)
	}
	pointer := cmp.Or(described.Ref, fmt.Sprintf("#/paths/%s/%s/responses/%d", url.PathEscape(strings.ReplaceAll(path, "/", "~1")), strings.ToLower(method), want))
	if mediaType == "application/json" {
		if err := c.validate(openAPIFile+pointer+"/content/application~1json/schema", string(content)); err != nil {
			c.t.Errorf("%s: %v in %s", operation, err, content)
		}
	}
	if want == http.StatusOK {
		c.succeeded[method+" "+path] = true
	}
	return string(content)
}

func (c contract) listAll() {
	c.t.Helper()
	for _, path := range []string{"/healthz", "/readyz", "/metrics", "/v1/apps", "/v1/locations", "/v1/workers", "/v1/doctor", "/v1/outages", "/v1/overview", "/v1/jobs", "/v1/freezes", "/v1/me"} {
		c.call("GET "+path, "", "", 200)
	}
}

func TestResponsesAndEventsAreAsDescribed(t *testing.T) {
	t.Parallel()
	sys, router, release := newSystem(t), newHookRouter(t, "eu-1"), newReleases(t)
	api := newContract(t, sys)
	api.listAll()
	api.call("POST /v1/requests", "", router.location(), 202)
	sys.serve("scheduler,worker", "--drift-interval", "500ms")
	api.call("POST /v1/requests", "", release.of("shop", "v1", "eu-1", ""), 200)
	api.call("POST /v1/requests", "", release.of("shop", "v1", "mars", ""), 422)
	api.call("POST /v1/requests", "", "kind: Rolout", 400)
	api.call("POST /v1/requests", "", strings.Repeat("#", 513<<10), 413)
	sys.await("shop", "v1", rollout.PhaseCompleted, "")

	api.call("POST /v1/plan", "", release.of("shop", "v2", "eu-1", holdAtForty)+"---\n"+release.of("shop", "v3", "eu-1", "")+"---\n{kind: Delete, location: eu-1}", 200)
	api.call("POST /v1/plan", "", "kind: Rolout", 400)
	api.call("POST /v1/plan", "", strings.Repeat("---\n{kind: Delete, freeze: a}\n", 5001), 413)
	api.call("POST /v1/apps/{app}/profile?type=heap", "shop", "", 200)
	api.call("POST /v1/requests", "", "{kind: Freeze, name: other, apps: [blog]}", 200)

	router.refusal.Store(403)
	sys.apply(release.of("shop", "v2", "eu-1", holdAtForty+"\n"+healthCheck)).exits(5)
	router.refusal.Store(0)
	job := onlyDeadJob(sys).ID
	api.listAll()
	api.call("GET /v1/jobs/{id}", job, "", 200)
	api.call("POST /v1/jobs/{id}/replay", job, "", 200)
	api.call("POST /v1/jobs/{id}/drop", job, "", 200)
	api.call("POST /v1/jobs/{id}/drop", "nothing.eu-1.1", "", 422)
	api.call("GET /v1/jobs/{id}", job, "", 404)
	api.call("POST /v1/jobs/replay?all=true", "", "", 200)
	api.call("POST /v1/jobs/replay?app=shop", "", "", 200)
	api.call("POST /v1/jobs/replay", "", "", 400)

	sys.await("shop", "v2", rollout.PhaseProgressing, "Holding")
	repaired(sys, func() { router.swapWeights() })
	sys.run("pause", "shop").exits(0)
	release.backend("v2").SetStatus(500)
	sys.awaitEvent(rollout.EventRolloutRolledBack, "v2", 1)
	api.call("GET /v1/apps/{app}", "shop", "", 200)
	api.call("GET /v1/apps/{app}", "nothing", "", 404)
	api.call("GET /v1/apps/{app}/history", "shop", "", 200)
	api.call("GET /v1/apps/{app}/offers", "shop", "", 200)
	api.call("GET /v1/apps/{app}/handover", "shop", "", 200)
	api.call("GET /v1/documents/{kind}", "rollouts", "", 200)
	api.call("GET /v1/documents/{kind}", "commands", "", 400)
	api.checkEvents(api.call("GET /v1/events?follow=false", "", "", 200))

	api.checkTokens()
	api.checkSignIn(sys)

	if committed, err := os.ReadFile(openAPIFile); err != nil || !bytes.Equal(committed, []byte(api.call("GET /v1/openapi.json", "", "", 200))) {
		t.Errorf("the description that is served is not %s (%v)", openAPIFile, err)
	}
	for path, item := range api.description.Paths.Map() {
		for method := range item.Operations() {
			if !api.succeeded[method+" "+path] {
				t.Errorf("%s %s is described, but this test has not seen it work", method, path)
			}
		}
	}
	sys.redis.Kill()
	api.call("GET /v1/jobs", "", "", 503)
	sys.nats.Kill()
	api.call("GET /v1/events", "", "", 503)
}

func (c contract) checkTokens() {
	var created rollout.Token
	testenv.Check(c.t, json.Unmarshal([]byte(c.call("POST /v1/tokens", "", `{"name":"ann","role":"admin"}`, 200)), &created))
	c.call("GET /v1/tokens", "", "", 401)
	c.token = created.Secret
	c.call("POST /v1/tokens", "", `{"name":"ann","role":"viewer"}`, 409)
	c.call("POST /v1/tokens", "", `{"name":"bob","role":"admin","secret":"mine"}`, 400)
	c.call("GET /v1/tokens", "", "", 200)
	c.call("DELETE /v1/tokens/{name}", "_stamp", "", 404)
	c.call("DELETE /v1/tokens/{name}", "ann", "", 200)
}

func (c contract) checkSignIn(sys *system) {
	address, verifier := testenv.FreeAddress(c.t), oauth2.GenerateVerifier()
	c.url = "http://" + address
	corp := provider.Start(c.t, c.url+"/v1/sign-in/corp/callback")
	settings := fmt.Sprintf("{url: %q, providers: [{name: corp, issuer: %q, clientID: %s, rules: [{match: {sub: ann}, role: viewer}]}]}", c.url, corp.Issuer, provider.PublicClientID)
	awaitReady(c.t, sys.start("serve", "--redis", sys.redis.URL, "--nats", sys.nats.URL, "--role", "api", "--listen", address, "--oidc", sys.file(settings)), c.url)
	c.call("GET /v1/sign-in", "", "", 200)
	c.call("GET /v1/sign-in/{provider}", "corp", "", 400)
	_, at := corp.SignIn(c.url+"/v1/sign-in/corp?state=paste.0123456789&challenge="+oauth2.S256ChallengeFromVerifier(verifier), "ann")
	c.succeeded["GET /v1/sign-in/{provider}"] = true // Its answer is a redirect.
	c.call("GET /v1/sign-in/{provider}/callback?"+at.RawQuery, "corp", "", 200)
	var given struct{ Token, RefreshToken string }
	proof := fmt.Sprintf(`{"code":%q,"verifier":%q}`, at.Query().Get("code"), verifier)
	testenv.Check(c.t, json.Unmarshal([]byte(c.call("POST /v1/sign-in/{provider}/token", "corp", proof, 200)), &given))
	c.token = given.Token
	c.call("GET /v1/me", "", "", 200)
	c.call("POST /v1/sign-in/{provider}/revoke", "corp", fmt.Sprintf(`{"refreshToken":%q}`, given.RefreshToken), 200)
}

func (c contract) checkEvents(stream string) {
	const schema = "../docs/schemas/event.schema.json"
	mentions(c.t, stream, "request.rejected", "step.reached", "check.failed", "job.dead", "drift.repaired", "rollout.paused", "rollout.rolled-back")
	for line := range strings.Lines(stream) {
		event, isData := strings.CutPrefix(line, "data: ")
		if !isData {
			continue
		}
		if err := c.validate(schema, event); err != nil {
			c.t.Errorf("%v in %s", err, event)
		}
		if c.validate(schema, strings.Replace(event, `"requestId"`, `"request_id"`, 1)) == nil {
			c.t.Errorf("the schema does not miss the request's id in %s", event)
		}
	}
}
