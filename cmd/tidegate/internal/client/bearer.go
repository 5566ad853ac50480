package client

import (
	"context"
	"errors"
	"strings"
	"sync"
	"unicode"
)

// Renew returns a token to take the place of one that the API has refused, or the first one for "".
// Waiting for a refusal needs no clock, and keeps the provider out of every call while a token is good.
type Renew func(ctx context.Context, refused string) (string, error)

// bearer is a client's present token.
type bearer struct {
	mu    sync.Mutex
	token string
	renew Renew
}

func cleanToken(token string) (string, bool) {
	token = strings.TrimSpace(token)
	return token, !strings.ContainsFunc(token, unicode.IsControl)
}

// other returns a token that is not the refused one, if there can be any. Calls that are refused together share one renewal.
func (b *bearer) other(ctx context.Context, refused string) (string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.renew == nil || b.token != refused {
		return b.token, nil
	}
	renewed, err := b.renew(ctx, refused)
	if err != nil {
		return "", err
	}
	token, ok := cleanToken(renewed)
	if !ok {
		return "", errors.New("--token-command printed several lines; have it print the token alone")
	}
	b.token = token
	return token, nil
}
