package openid

import (
	"errors"
	"fmt"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/rollout"
)

// Findings has one for each provider, from this process's last reading. It asks no provider anything.
func (ps Providers) Findings() []rollout.Finding {
	findings := make([]rollout.Finding, len(ps))
	for i, p := range ps {
		f := &findings[i]
		f.Check, f.Subject = "provider", p.Name
		f.Status, f.Message, f.Fix = p.judge(p.keys.last.Load())
	}
	return findings
}

func (p *Provider) judge(read *reading) (verdict rollout.FindingStatus, message, fix string) {
	const reach = "See that it is up, that the API can reach it, and that `issuer` and `ca` are right in the --oidc file."
	age := status.Ago(read.at, time.Now())
	mismatch, misspelt := errors.AsType[*oidc.IssuerMismatchError](read.err)
	switch _, secretErr := p.secret(); {
	case misspelt:
		return rollout.FindingBroken, fmt.Sprintf("It calls itself %.200q, and the --oidc file has %q.", mismatch.Discovered, p.Issuer),
			"Write `issuer` exactly as in its tokens, and restart the API."
	case read.err != nil && len(read.keys) == 0:
		return rollout.FindingBroken, fmt.Sprintf("Its keys cannot be read, so none of its tokens works: %.300v.", read.err), reach
	case secretErr != nil:
		return rollout.FindingBroken, fmt.Sprintf("Nobody can sign in: %v.", secretErr), "Put the client secret where the --oidc file says."
	case read.err != nil:
		return rollout.FindingWarning, fmt.Sprintf("Its keys cannot be read, so only tokens signed with those read %s work: %.300v.", age, read.err), reach
	case read.at.IsZero():
		return rollout.FindingUnchecked, "Its keys have not been read yet.", "Run this again in a few seconds."
	case len(read.keys) == 0:
		return rollout.FindingBroken, "It publishes no key to check a signature with, so none of its tokens works.", "Have it sign with an RSA, ECDSA or Ed25519 key."
	}
	return rollout.FindingOK, fmt.Sprintf("Keys: %d, read %s.", len(read.keys), age), ""
}
