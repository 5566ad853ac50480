package state

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

// fieldStamp stands among the tokens' names, and changes whenever they do.
const fieldStamp = "_stamp"

var (
	// ErrTokenExists means that a token's name is taken.
	ErrTokenExists = errors.New("a token has that name already: choose another, or revoke that one first")
	// ErrUnknownToken means that no token has a name.
	ErrUnknownToken = errors.New("no token has that name: `tidegate tokens list` shows them")
)

type storedToken struct {
	rollout.Token
	Digest string `json:"digest"`
}

// A mark comes before the digest of a token that is limited to environments, or that expires. An older build would not see the limit.
// This way no secret matches there, and yet the token counts, so that API does not open for want of any.
const (
	limitedMark  = "limited:"
	expiringMark = "expiring:"
)

// Tokens is all tokens at one moment.
type Tokens struct {
	// Stamp is what TokenStamp gives for as long as they stay the same.
	Stamp string
	// ByDigest holds each under the TokenDigest of its secret.
	ByDigest map[string]rollout.Token
}

// List returns the tokens by name.
func (t Tokens) List() []rollout.Token {
	list := slices.AppendSeq([]rollout.Token{}, maps.Values(t.ByDigest))
	slices.SortFunc(list, func(a, b rollout.Token) int { return strings.Compare(a.Name, b.Name) })
	return list
}

// TokenDigest is all that is kept of a secret. A secret has 128 random bits, so it needs no salt and no slow hash.
func TokenDigest(secret string) string { return model.Digest([]byte(secret)) }

var createTokenScript = redis.NewScript(`
if redis.call('HEXISTS', KEYS[1], ARGV[1]) == 1 then return 0 end
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2], ARGV[3], ARGV[4])
return 1`)

// CreateToken stores a valid token, and returns it with its secret.
func (s *Store) CreateToken(ctx context.Context, token rollout.Token) (rollout.Token, error) {
	secret := "tg_" + rand.Text()
	token.Secret, token.CreatedAt = "", time.Now().UTC().Truncate(time.Second)
	token.Apps = slices.Compact(slices.Sorted(slices.Values(token.Apps)))
	token.Environments = slices.Compact(slices.Sorted(slices.Values(token.Environments)))
	digest := TokenDigest(secret)
	if len(token.Environments) > 0 {
		digest = limitedMark + digest
	}
	if !token.ExpiresAt.IsZero() {
		digest = expiringMark + digest
	}
	record, err := json.Marshal(storedToken{token, digest})
	if err != nil {
		return rollout.Token{}, err
	}
	switch created, err := createTokenScript.Run(ctx, s.redis, []string{keyTokens}, token.Name, record, fieldStamp, rand.Text()).Bool(); {
	case err != nil:
		return rollout.Token{}, unusable(err)
	case !created:
		return rollout.Token{}, ErrTokenExists
	}
	token.Secret = secret
	return token, nil
}

var revokeTokenScript = redis.NewScript(`
local record = ARGV[1] ~= ARGV[2] and redis.call('HGET', KEYS[1], ARGV[1])
if not record then return '' end
redis.call('HDEL', KEYS[1], ARGV[1])
redis.call('HSET', KEYS[1], ARGV[2], ARGV[3])
return record`)

// RevokeToken removes a token, and returns what it was.
func (s *Store) RevokeToken(ctx context.Context, name string) (rollout.Token, error) {
	var token rollout.Token
	switch record, err := revokeTokenScript.Run(ctx, s.redis, []string{keyTokens}, name, fieldStamp, rand.Text()).Text(); {
	case err != nil:
		return token, unusable(err)
	case record == "":
		return token, ErrUnknownToken
	default:
		err := unmarshal([]byte(record), &token)
		return token, err
	}
}

// TokenStamp is a cheap way to see whether the tokens have changed.
func (s *Store) TokenStamp(ctx context.Context) (string, error) {
	stamp, err := s.redis.HGet(ctx, keyTokens, fieldStamp).Result()
	if errors.Is(err, redis.Nil) {
		return "", nil
	}
	return stamp, err
}

// Tokens reads all tokens.
func (s *Store) Tokens(ctx context.Context) (Tokens, error) {
	fields, err := s.redis.HGetAll(ctx, keyTokens).Result()
	if err != nil {
		return Tokens{}, unusable(err)
	}
	tokens := Tokens{Stamp: fields[fieldStamp], ByDigest: map[string]rollout.Token{}}
	delete(fields, fieldStamp)
	for name, record := range fields {
		var stored storedToken
		if err := unmarshal([]byte(record), &stored); err != nil {
			return Tokens{}, fmt.Errorf("token %q is damaged (%w): revoke it", name, err)
		}
		tokens.ByDigest[strings.TrimPrefix(strings.TrimPrefix(stored.Digest, expiringMark), limitedMark)] = stored.Token
	}
	return tokens, nil
}
