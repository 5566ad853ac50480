package client

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"
)

// ErrQueued means that a request is stored, and that no scheduler has answered it.
var ErrQueued = errors.New("the request is stored, but no scheduler has answered\nIt takes effect when one reads it; `tidegate doctor` says what is in the way")

// queuedError is ErrQueued in the words of an API, which knows the cause.
type queuedError string

func (q queuedError) Error() string { return cmp.Or(string(q), ErrQueued.Error()) }

func (queuedError) Unwrap() error { return ErrQueued }

// failure is a call that went wrong, in words for a person.
type failure struct {
	message string
	// status is 0 when there was no answer.
	status int
	// reason is the API's, and retryAfter the wait that it asks for, if it gave them.
	reason     string
	retryAfter time.Duration
	// transient marks what another try may mend.
	transient bool
}

func (f *failure) Error() string { return f.message }

// Absent reports whether an error means that no API answered, rather than that one refused or that there is no token to show it.
func Absent(err error) bool {
	f, ok := errors.AsType[*failure](err)
	return ok && f.reason == "" && f.status != http.StatusUnauthorized && f.status != http.StatusForbidden
}

func neverConnected(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial"
}

func (c *Client) networkError(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	server := c.base.Redacted()
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return &failure{message: fmt.Sprintf("cannot trust %s: %v; correct --server, or give its authority with --server-ca", server, err)}
	}
	switch {
	case errors.Is(err, http.ErrSchemeMismatch):
		return &failure{message: server + " does not speak TLS; write --server with http://"}
	case !c.connected.Load():
		return &failure{transient: true, message: fmt.Sprintf(
			"no server answers at %s (%v)\nStart one with \"tidegate dev\" or \"tidegate serve\", or name yours with --server or TIDEGATE_SERVER.", server, err)}
	}
	return &failure{transient: true, message: fmt.Sprintf("no answer from %s (%v)", server, err)}
}

// refusal explains an answer that is not the one asked for.
func (c *Client) refusal(reply response) error {
	f := &failure{
		status:     reply.status,
		retryAfter: reply.retryAfter,
		transient:  reply.status >= 500 || reply.status == http.StatusTooManyRequests || reply.status == http.StatusRequestTimeout,
	}
	var body struct {
		Reason  string `json:"reason"`
		Message string `json:"message"`
	}
	answered := fmt.Sprintf("%s answered %d %s", c.base.Redacted(), reply.status, http.StatusText(reply.status))
	switch {
	case reply.status >= 400 && json.Unmarshal(reply.body, &body) == nil && body.Message != "":
		f.reason, f.message = body.Reason, body.Message
	case reply.status == http.StatusUnauthorized || reply.status == http.StatusForbidden:
		f.message = answered + "; give a token that it accepts with --token or TIDEGATE_TOKEN"
	case reply.status == http.StatusBadRequest && bytes.Contains(reply.body, []byte("HTTPS")):
		f.message = c.base.Redacted() + " speaks TLS; write --server with https://"
	case f.transient:
		f.message = answered + "; check that Tidegate's API is running there"
	default:
		f.message = answered + ", but not as Tidegate's API does; check --server"
	}
	return f
}
