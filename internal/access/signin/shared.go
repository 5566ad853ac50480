package signin

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// These accept the patterns that leave no choice of owner. "acme*" would also fit an acme-evil that anyone can register.
var (
	exact      = regexp.MustCompile(`^[^*]+$`)
	underOwner = regexp.MustCompile(`^[^*/]+(/|$)`)
	atDomain   = regexp.MustCompile(`@[^*@]+$`)
	underOrg   = regexp.MustCompile(`^organization:[^*:]+:`)
)

// sharedIssuer gives tokens, for any audience, to anyone with an account.
type sharedIssuer struct {
	example string
	// owners are the claims that say whose a token is.
	owners map[string]*regexp.Regexp
}

var terraform = sharedIssuer{"terraform_organization_name: acme", map[string]*regexp.Regexp{
	"terraform_organization_name": exact, "terraform_organization_id": exact, "sub": underOrg,
}}

var sharedIssuers = map[string]sharedIssuer{
	// job_workflow_ref is not among them, since any repository can call a public reusable workflow.
	"token.actions.githubusercontent.com": {"repository: acme/shop", map[string]*regexp.Regexp{
		"repository": underOwner, "workflow_ref": underOwner, "sub": regexp.MustCompile(`^repo:[^*/]+/`),
		"repository_id": exact, "repository_owner": exact, "repository_owner_id": exact, "enterprise": exact, "enterprise_id": exact,
	}},
	"gitlab.com": {"project_path: acme/shop", map[string]*regexp.Regexp{
		"project_path": underOwner, "namespace_path": underOwner, "sub": regexp.MustCompile(`^project_path:[^*/]+/|^\d+$`),
		"project_id": exact, "namespace_id": exact, "groups_direct": underOwner, "email": atDomain,
	}},
	"agent.buildkite.com": {"organization_slug: acme", map[string]*regexp.Regexp{"organization_slug": exact, "organization_id": exact, "sub": underOrg}},
	"app.terraform.io":    terraform,
	"app.eu.terraform.io": terraform,
	// Whoever has once had mail at a domain can keep personal accounts with addresses there, which only hd tells from the company's.
	"accounts.google.com": {"hd: example.com", map[string]*regexp.Regexp{
		"hd": exact, "email": regexp.MustCompile(`^[^*]+$|@[^*@]+\.iam\.gserviceaccount\.com$`), "sub": exact,
	}},
}

// anyJobCanHave lists claims that are the same for every repository of an issuer, or that each chooses for itself.
var anyJobCanHave = []string{
	"iss", "aud", "ref", "ref_type", "ref_path", "ref_protected", "base_ref", "head_ref", "branch", "branchName", "build_branch", "build_tag", "sha",
	"environment", "environment_protected", "deployment_tier", "event_name", "pipeline_source", "workflow", "job_workflow_ref",
	"repository_visibility", "project_visibility", "runner_environment",
	"groups_direct", // They are of whoever starts the job, in anyone's project.
}

var anyOwner = regexp.MustCompile(`^(repo:|project_path:|organization:)?[^/:]*\*`)

// checkOwned refuses a match that a stranger's repository or account could meet.
func (p Provider) checkOwned(match map[string]string) error {
	var host string
	if u, err := url.Parse(p.Issuer); err == nil {
		host = strings.ToLower(u.Hostname())
	}
	issuer, shared := sharedIssuers[host]
	if !shared && p.ForPeople() {
		return nil
	}
	for claim, pattern := range match {
		if !p.ForPeople() && slices.Contains(anyJobCanHave, claim) {
			continue
		}
		if owner := issuer.owners[claim]; owner != nil && owner.MatchString(pattern) || !shared && !anyOwner.MatchString(pattern) {
			return nil
		}
	}
	if shared {
		return fmt.Errorf("would let in strangers, since anyone can get a token from %s: add a claim that says whose it is, such as %s, with no * in the owner", host, issuer.example)
	}
	return errors.New("would let in any repository's jobs: add a claim that says whose the job is, such as repository, project_path or sub, with no * in the owner")
}
