package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/tidegate/tidegate/rollout"
)

// Submit sends a document and returns the verdict; a rejection is an answer, not an error.
// Until there is a verdict it sends the document again under the same id, which changes nothing twice.
func (c *Client) Submit(ctx context.Context, id string, document rollout.Document) (rollout.Answer, error) {
	body, err := json.Marshal(document)
	if err != nil {
		return rollout.Answer{}, err
	}
	return c.ask(ctx, id, c.url(nil, "requests"), body)
}

func (c *Client) ask(ctx context.Context, id string, target *url.URL, body []byte) (answer rollout.Answer, err error) {
	err = c.retry(ctx, c.timing.request, 0, func() (err error) {
		answer, err = c.askOnce(ctx, id, target, body)
		return err
	})
	return answer, err
}

func (c *Client) post(ctx context.Context, id string, target *url.URL, body []byte) (response, error) {
	header := http.Header{"Content-Type": {"application/json"}, "Idempotency-Key": {id}, "Tidegate-Actor": {c.options.Actor}}
	return c.call(ctx, http.MethodPost, target, header, body)
}

func (c *Client) askOnce(ctx context.Context, id string, target *url.URL, body []byte) (rollout.Answer, error) {
	reply, err := c.post(ctx, id, target, body)
	if err != nil {
		return rollout.Answer{}, err
	}
	var answer rollout.Answer
	if json.Unmarshal(reply.body, &answer) == nil {
		switch answer.Verdict {
		case rollout.RequestAccepted, rollout.RequestRejected:
			return answer, nil
		case rollout.RequestQueued:
			return answer, queuedError(answer.Message)
		}
	}
	return rollout.Answer{}, c.refusal(reply)
}
