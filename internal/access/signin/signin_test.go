package signin

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/document"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/validate"
)

func problemsOf(file string) string {
	_, problems := Parse([]byte(file))
	var told []string
	for _, p := range problems {
		told = append(told, document.Describe("oidc.yaml", p))
	}
	return strings.Join(told, "\n")
}

func TestTheManualsFileIsAcceptedHoweverItIsSaved(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/sign-in.md")
	if err != nil {
		t.Fatal(err)
	}
	file := string(regexp.MustCompile("(?s)```yaml\n(url:.*?)```").FindSubmatch(manual)[1])
	for _, saved := range []string{file, "\ufeff---\n" + strings.ReplaceAll(file, "\n", "  \r\n")} {
		if told := problemsOf(saved); told != "" {
			t.Error(told)
		}
	}
}

func TestMistakesInTheFileAreNamed(t *testing.T) {
	const file = `url: https://tidegate.example.com
providers:
  - name: corp
    issuer: https://id.example.com
    clientID: tidegate
    rules:
      - {match: {groups: sre}, role: approver}
`
	for _, c := range [][3]string{
		{"clientID", "clientId", "oidc.yaml:5: providers[0].clientId: unknown field"},
		{"url: https://tidegate.example.com", "", "url: is missing"},
		{"https://id.", "http://id.", "is not encrypted"},
		{"https://id.", "id.", "begin it with https://"},
		{"id.example.com", "id.example.com/.well-known/openid-configuration", "leave out /.well-known/"},
		{"name: corp", "name: corp:ann", "providers[0].name"},
		{"clientID: tidegate", "clientID: tidegate\n    audience: tidegate", "clientID is set too"},
		{"clientID: tidegate", "", "has no clientID or audience"},
		{"clientID: tidegate", "clientID: tidegate\n    clientSecretEnv: hunter+2", "not the clientSecret itself"},
		{"{groups: sre}", "{}", "oidc.yaml:7: providers[0].rules[0].match: is empty"},
		{"{groups: sre}", `{groups: "${TEAM}"}`, "nothing is expanded"},
		{"approver}", "approver, apps: []}", "apps: is empty"},
		{"approver}", "approver, environments: }", "environments: is empty"},
		{"approver}", "deployer}", "name at least one"},
		{"approver}", "root}", "is not a role"},
		{"approver}", "approver}\n  - {name: twin, issuer: 'https://id.example.com', clientID: other, rules: [{match: {sub: a}, role: viewer}]}", "two names"},
	} {
		if told := problemsOf(strings.Replace(file, c[0], c[1], 1)); !strings.Contains(told, c[2]) || strings.Contains(told, "hunter") {
			t.Errorf("with %q: got %q, want %q", c[1], told, c[2])
		}
	}
}

func TestARuleThatAStrangersRepositoryCouldMeetIsRefused(t *testing.T) {
	const github, gitlab, own = "token.actions.githubusercontent.com", "gitlab.com", "git.example.com"
	for _, c := range []struct {
		issuer, match string
		accepted      bool
	}{
		{github, `repository: acme/shop, ref: refs/heads/main`, true},
		{github, `repository: "acme/*"`, true},
		{github, `repository_owner_id: 4711`, true},
		{github, `sub: "repo:acme/shop:*"`, true},
		{github, `ref: refs/heads/main, environment: production`, false},
		{github, `repository: "*/shop"`, false},
		{github, `repository: "acme*"`, false},
		{github, `repository_owner: "acme*"`, false},
		{github, `sub: "repo:*:ref:refs/heads/main"`, false},
		{github, `job_workflow_ref: "acme/ci/.github/workflows/ship.yml@refs/heads/main"`, false},
		{gitlab, `project_path: "acme/*"`, true},
		{gitlab, `ref: main, ref_protected: true`, false},
		{gitlab, `groups_direct: acme`, false},
		{"app.eu.terraform.io", `terraform_workspace_name: production`, false},
		{"accounts.google.com", `email: "*@acme.iam.gserviceaccount.com"`, true},
		{"accounts.google.com", `email: ann@example.com`, true},
		{"accounts.google.com", `email: "*@example.com", hd: example.com`, true},
		{"accounts.google.com", `email: "*@example.com"`, false},
		{"accounts.google.com", `email: "*example.com"`, false},
		{own, `project_path: acme/shop`, true},
		{own, `sub: "system:serviceaccount:ci:*"`, true},
		{own, `ref: main`, false},
		{own, `groups_direct: acme`, false},
		{own, `sub: "*"`, false},
		{own, `sub: "project_path:*:ref:main"`, false},
	} {
		told := problemsOf(fmt.Sprintf("providers: [{name: ci, issuer: 'https://%s', audience: tidegate, rules: [{role: viewer, match: {%s}}]}]", c.issuer, c.match))
		if c.accepted && told != "" || !c.accepted && !strings.Contains(told, "would let in") {
			t.Errorf("%s {%s}: %q", c.issuer, c.match, told)
		}
	}
}

func TestPeopleOfGitLabAreMatchedByTheirGroups(t *testing.T) {
	if told := problemsOf(`{url: 'https://tidegate.example.com', providers: [{name: lab, issuer: 'https://gitlab.com', clientID: a, rules: [{role: viewer, match: {groups_direct: acme}}]}]}`); told != "" {
		t.Error(told)
	}
}

func TestClaimsGiveANameAndRights(t *testing.T) {
	settings, problems := Parse([]byte(`url: https://tidegate.example.com
providers:
  - name: corp
    issuer: https://id.example.com
    clientID: tidegate
    rules:
      - {match: {groups: "shop-*"}, role: deployer, apps: [shop]}
      - {match: {groups: shop-leads, staff: true}, role: approver, environments: [production]}
      - {match: {realm_access.roles: ops}, role: admin}
      - {match: {id: 9007199254740993}, role: viewer}
      - {match: {email: Kim@example.com}, role: viewer}`))
	if problems != nil {
		t.Fatal(problems)
	}
	for payload, want := range map[string]string{
		`{"email":"Ann@Example.com","groups":["x","shop-leads"],"staff":true}`: "corp:ann@example.com [{deployer [shop] []} {approver [] [production]}]",
		`{"email":"a@b","groups":"shop-leads","staff":false}`:                  "corp:a@b [{deployer [shop] []}]",
		`{"email":"a@b","realm_access":{"roles":["ops"]}}`:                     "[{admin [] []}]",
		`{"email":"kim@example.com","id":9007199254740993}`:                    "[{viewer [] []}]",
		`{"email":"\u212aim@example.com"}`:                                     "No sign-in rule",
		`{"email":"a@b","id":9007199254740992,"groups":["my-shop-devs"]}`:      `groups "my-shop-devs"`,
		`{"email":"kim@example.com","email_verified":false}`:                   "no verified email",
		`{"email":"kim@example.com","email_verified":"false"}`:                 "no verified email",
		`{"email":"kim@example.com","email_verified":"False"}`:                 "no verified email",
		`{"email":"kim@example.com","email_verified":0}`:                       "no verified email",
		`{"email":"kim@example.com","email_verified":"True"}`:                  "[{viewer [] []}]",
		`{"sub":"ann","groups":["shop-devs"]}`:                                 "no verified email",
	} {
		var claims Claims
		if err := json.Unmarshal([]byte(payload), &claims); err != nil {
			t.Fatal(err)
		}
		caller, refusal := settings.Providers[0].Admit(claims)
		if got := fmt.Sprint(caller.Name, " ", caller.Rights, refusal); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", payload, got, want)
		}
	}
}

func randomText(random *rand.Rand, most int, parts ...string) string {
	var text strings.Builder
	for range random.IntN(most + 1) {
		text.WriteString(parts[random.IntN(len(parts))])
	}
	return text.String()
}

func TestNoTwoCallersShareAName(t *testing.T) {
	random, owners := rand.New(rand.NewPCG(1, 2)), map[string][2]string{}
	for range 20_000 {
		owner := [2]string{"a" + randomText(random, 1, "-b"), randomText(random, 5, "a", "-b:", ":", " ", "%20", "%", "\n", "\u202e", "é", strings.Repeat("x", 48))}
		name := actor(owner[0], owner[1])
		if other, taken := owners[name]; taken && other != owner {
			t.Fatalf("%q and %q are both %q", owner, other, name)
		}
		if owners[name] = owner; problem.IsLabel(name) || validate.CleanActor(name) != name || strings.Contains(name, " ") {
			t.Fatalf("%q could be a token's, would be changed in history, or reads as several words", name)
		}
	}
}

func TestAStarStandsForAnyText(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 5000 {
		pattern, value := randomText(random, 5, "a", "b", "/", "*"), randomText(random, 6, "a", "b", "/")
		if want := regexp.MustCompile("^" + strings.ReplaceAll(pattern, "*", ".*") + "$").MatchString(value); fits(pattern, value) != want {
			t.Fatalf("%q on %q: want %v", pattern, value, want)
		}
	}
}
