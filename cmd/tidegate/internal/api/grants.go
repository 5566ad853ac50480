package api

import (
	"context"
	"fmt"

	"github.com/tidegate/tidegate/internal/access"
	"github.com/tidegate/tidegate/internal/document"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/validate"
	"github.com/tidegate/tidegate/queue"
	"github.com/tidegate/tidegate/rollout"
)

// grant records the role of a request's sender, if that could matter, and returns the record's id.
// If it fails, the request goes out all the same, as a deployer's would: a rollback can be queued while Redis is away.
func (s *Server) grant(ctx context.Context, caller rollout.Caller, request queue.Request) (id string, err error) {
	if !access.NeedsGrant(caller, request.Document) {
		return "", nil
	}
	authority := access.AuthorityOf(caller, request.Document.App())
	envelope := document.Envelope{Parsed: document.Parsed{Document: request.Document}}
	return s.Store.RecordGrant(ctx, model.Grant{
		RequestID: request.ID, Digest: envelope.Digest(nil),
		Actor: validate.CleanActor(request.Actor), Role: authority.Role, ApprovesIn: authority.ApprovesIn,
	})
}

// noteUnrecorded says so in an answer that a grant which failed has decided, or may yet.
func noteUnrecorded(answer rollout.Answer, failure error) rollout.Answer {
	if failure != nil && (answer.Verdict == rollout.RequestQueued || answer.Reason == reasonForbidden) {
		answer.Message += fmt.Sprintf(" Redis did not record your role (%v), so what needs more than a deployer's must be sent again, under a new id.", failure)
	}
	return answer
}
