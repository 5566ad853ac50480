package outbound

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/tidegate/tidegate/internal/model"
)

// Answer is what a webhook said to a Call.
type Answer struct {
	Status int
	ETag   string
	Header http.Header

	from *Webhook
	call Call
	// token and authorization are as they were sent.
	token, authorization string
	body                 []byte
}

// asked names the server and the call in messages.
func (a Answer) asked() string {
	return fmt.Sprintf("%s answered %s /%s", a.from, a.call.Method, strings.Join(a.call.Path, "/"))
}

// OK reports whether the status is 2xx.
func (a Answer) OK() bool { return a.Status/100 == 2 }

// Retryable reports whether the status is that of a failure which may pass.
func (a Answer) Retryable() bool {
	return a.Status == http.StatusRequestTimeout || a.Status == http.StatusTooManyRequests || a.Status >= 500
}

// Fault classes an answer that is not a success. It gives the fix for a refusal that has no better one of its own.
func (a Answer) Fault(fix string) *model.Fault {
	class, reason := model.Stop, a.from.peer.ReasonRefused
	switch {
	case a.Retryable():
		class, reason, fix = model.Retry, a.from.peer.ReasonError, "see its log"
	case a.Status == http.StatusUnauthorized || a.Status == http.StatusForbidden:
		fix = "check the token that the Location's tokenEnv or tokenFile names"
	case a.Status/100 == 3:
		fix = "redirects are not followed, so put the final address in the Location's url"
	}
	return a.fault(class, reason, fix)
}

// Refusal is the fault for an answer that will not pass, whatever its status.
func (a Answer) Refusal(fix string) *model.Fault {
	return a.fault(model.Stop, a.from.peer.ReasonRefused, fix)
}

func (a Answer) fault(class model.Class, reason, fix string) *model.Fault {
	return model.Faultf(class, reason, "%s with %d (%s): %s", a.asked(), a.Status, cmp.Or(a.Show(string(a.body)), http.StatusText(a.Status)), fix)
}

// Unexpected is the fault for an answer that breaks the protocol.
func (a Answer) Unexpected(what string) *model.Fault {
	return model.Faultf(model.Retry, a.from.peer.ReasonError, "%s with %s: check that the Location's url leads to the %s", a.asked(), what, a.from.peer.Name)
}

// Text returns the body as it came, which may repeat secrets.
func (a Answer) Text() string { return string(a.body) }

// Show makes text from the answer fit to be stored and shown.
func (a Answer) Show(text string) string { return Excerpt(a.Redact(text)) }

// Redact hides the call's credentials, which many error pages repeat.
func (a Answer) Redact(text string) string {
	for _, secret := range slices.AppendSeq(a.from.secrets(a.token, a.authorization), maps.Values(a.call.Secrets)) {
		if secret != "" {
			quoted, _ := json.Marshal(secret) // A string always encodes.
			plainly := strconv.Quote(secret)  // Not every encoder escapes &, < and >.
			text = strings.NewReplacer(string(quoted[1:len(quoted)-1]), "***", plainly[1:len(plainly)-1], "***", secret, "***").Replace(text)
		}
	}
	return text
}

// Decode reads an answer's body as encoding/json would, in about half the time: a router's listing may have thousands of routes.
func Decode[T any](a Answer) (*T, error) {
	var value T
	if err := jsonv1.Unmarshal(a.body, &value); err != nil {
		return nil, a.Unexpected(fmt.Sprintf("something other than the protocol's JSON (%s)", a.Show(err.Error())))
	}
	return &value, nil
}
