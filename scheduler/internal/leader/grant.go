package leader

import "github.com/tidegate/tidegate/internal/model"

// GrantIDs names the grants that waiting requests point to, and have yet to be given.
func (l *Leader) GrantIDs() (ids []string) {
	for _, request := range l.Requests {
		if request.grantID != "" && request.Role == "" {
			ids = append(ids, request.grantID)
		}
	}
	return ids
}

// TakeGrants gives waiting requests the role and actor that the API recorded. Any publisher can
// point to a grant, so one counts only for the id and the document that it was made for.
func (l *Leader) TakeGrants(grants map[string]model.Grant) {
	for i, request := range l.Requests {
		if grant, found := grants[request.grantID]; found && grant.RequestID == request.ID && grant.Digest == request.Digest {
			l.Requests[i].Role, l.Requests[i].Actor, l.Requests[i].ApprovesIn = grant.Role, grant.Actor, grant.ApprovesIn
		}
	}
}
