// Package signin is the meaning of the file for --oidc: which providers are believed, and what their claims give.
package signin

import (
	"errors"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/document"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/validate"
	"github.com/tidegate/tidegate/rollout"
)

const (
	maxProviders = 20
	maxRules     = 2000
	// maxProviderName leaves most of an actor's length to the name that follows it.
	maxProviderName = 20
)

// Settings is the whole file.
type Settings struct {
	// URL is where people's browsers reach the API.
	URL       string     `json:"url,omitempty"`
	Providers []Provider `json:"providers"`
}

// Provider is one issuer's tokens for one audience. People sign in to one with a ClientID, and jobs bring tokens for an Audience.
type Provider struct {
	Name             string   `json:"name"`
	Issuer           string   `json:"issuer"`
	CA               string   `json:"ca,omitempty"`
	Audience         string   `json:"audience,omitempty"`
	ClientID         string   `json:"clientID,omitempty"`
	ClientSecretEnv  string   `json:"clientSecretEnv,omitempty"`
	ClientSecretFile string   `json:"clientSecretFile,omitempty"`
	Scopes           []string `json:"scopes,omitempty"`
	NameClaim        string   `json:"nameClaim,omitempty"`
	Rules            []Rule   `json:"rules"`
}

// Rule gives a right to those whose claims fit all of its patterns.
type Rule struct {
	Match map[string]string `json:"match"`
	Role  rollout.Role      `json:"role"`
	// These are pointers so that a list left empty is not taken for one left out, which means all.
	Apps         *[]string `json:"apps,omitempty"`
	Environments *[]string `json:"environments,omitempty"`
}

// Parse reads the file.
func Parse(data []byte) (Settings, []rollout.Problem) {
	return document.ParseSettings(data, Settings.check)
}

// ForPeople reports whether people sign in through the provider.
func (p Provider) ForPeople() bool { return p.ClientID != "" }

func (r Rule) right() rollout.Right {
	sorted := func(names *[]string) []string {
		if names == nil {
			return nil
		}
		return slices.Compact(slices.Sorted(slices.Values(*names)))
	}
	return rollout.Right{Role: r.Role, Apps: sorted(r.Apps), Environments: sorted(r.Environments)}
}

func (s Settings) check() []rollout.Problem {
	var report problem.Report
	switch {
	case s.URL != "":
		report.Add("url", checkAddress(s.URL))
	case slices.ContainsFunc(s.Providers, Provider.ForPeople):
		report.Addf("url", "is missing: add the address at which people's browsers reach Tidegate, such as https://tidegate.example.com")
	}
	if len(s.Providers) == 0 {
		report.Addf("providers", "is empty: add a provider, or leave out --oidc")
	}
	if !report.Count("providers", len(s.Providers), maxProviders, "providers") {
		return report.Problems
	}
	for i, p := range s.Providers {
		field := problem.Item("providers", i)
		p.check(&report, field)
		for _, earlier := range s.Providers[:i] {
			switch {
			case p.Name == earlier.Name:
				report.Addf(field+".name", "another provider has this name: choose one of its own")
			case p.Issuer != earlier.Issuer:
			// Under two names, a person could approve their own version.
			case p.ForPeople() && earlier.ForPeople(), p.ClientID+p.Audience == earlier.ClientID+earlier.Audience:
				report.Addf(field+".issuer", "%s has it too, so one caller would have two names: put all the rules under one provider", earlier.Name)
			}
		}
	}
	return report.Problems
}

func (p Provider) check(report *problem.Report, field string) {
	report.Add(field+".name", problem.CheckLabel(p.Name))
	report.Add(field+".name", problem.CheckLength(p.Name, maxProviderName))
	report.Add(field+".issuer", checkAddress(p.Issuer))
	if strings.Contains(p.Issuer, "/.well-known/") {
		report.Addf(field+".issuer", "is the address of the provider's description: leave out /.well-known/ and what follows")
	}
	report.Add(field+".ca", problem.CheckCA(p.CA))
	report.Secret(field, "clientSecret", p.ClientSecretEnv, p.ClientSecretFile)
	switch {
	case p.ForPeople() && p.Audience != "":
		report.Addf(field+".audience", "clientID is set too: keep clientID for people who sign in, or audience for jobs that bring their own tokens")
	case !p.ForPeople() && p.Audience == "":
		report.Addf(field, "has no clientID or audience: add clientID for people who sign in, or audience for jobs that bring their own tokens")
	case !p.ForPeople() && (p.ClientSecretEnv+p.ClientSecretFile != "" || len(p.Scopes) > 0):
		report.Addf(field+".audience", "is for jobs, which need no client secret or scopes: remove those, or write clientID for people who sign in")
	}
	if len(p.Rules) == 0 {
		report.Addf(field+".rules", "is empty, so nobody would get in: add a rule, such as {match: {groups: platform}, role: admin}")
	}
	if report.Count(field+".rules", len(p.Rules), maxRules, "rules") {
		for i, rule := range p.Rules {
			p.checkRule(report, problem.Item(field+".rules", i), rule)
		}
	}
}

func (p Provider) checkRule(report *problem.Report, field string, rule Rule) {
	if len(rule.Match) == 0 {
		report.Addf(field+".match", `is empty: name a claim, as in {groups: platform}, or write {sub: "*"} for everyone who can sign in`)
	}
	for _, claim := range slices.Sorted(maps.Keys(rule.Match)) {
		if pattern := rule.Match[claim]; strings.TrimSpace(pattern) == "" || strings.Contains(pattern, "${") {
			report.Addf(problem.Key(field+".match", claim), "is empty or has a variable, and nothing is expanded here: write the claim's value")
		}
	}
	report.Add(field+".match", p.checkOwned(rule.Match))
	if rule.Apps != nil && len(*rule.Apps) == 0 {
		report.Addf(field+".apps", "is empty: name an app, or leave the field out")
	}
	if rule.Environments != nil && len(*rule.Environments) == 0 {
		report.Addf(field+".environments", "is empty: name an environment, or leave the field out for all")
	}
	report.Add(field, validate.CheckRight(rule.right()))
}

func checkAddress(text string) error {
	if strings.ContainsAny(text, "@?#") {
		return errors.New("has credentials, a query or a fragment: remove them")
	}
	if !strings.Contains(text, "://") {
		return errors.New("is not a URL: begin it with https://")
	}
	if err := problem.CheckURL(text); err != nil {
		return err
	}
	return CheckSecure(text)
}

// CheckSecure accepts a URL whose traffic nobody on the way can read or change.
func CheckSecure(text string) error {
	u, err := url.Parse(text)
	if err == nil {
		address, _ := netip.ParseAddr(u.Hostname())
		if u.Scheme == "https" || u.Scheme == "http" && (address.IsLoopback() || u.Hostname() == "localhost") {
			return nil
		}
	}
	return errors.New("is not encrypted, so anyone on the way could sign in as another: use https, or http only on loopback")
}
