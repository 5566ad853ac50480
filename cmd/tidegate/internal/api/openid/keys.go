package openid

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"github.com/rs/zerolog"

	"github.com/tidegate/tidegate/internal/sleep"
)

const (
	// readGap is the least time between two readings, however many tokens name a key that we lack.
	readGap = 2 * time.Second
	// readEvery bounds how long a key works after the provider has withdrawn it.
	readEvery      = 5 * time.Minute
	readAfterError = 15 * time.Second
	maxKeySet      = 1 << 20
)

// algorithms has none with a shared secret, for which a public key could be passed off.
var algorithms = []string{oidc.RS256, oidc.RS384, oidc.RS512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.EdDSA}

// description is what a provider says of itself.
type description struct {
	oidc.ProviderConfig
	RevocationURL string   `json:"revocation_endpoint"`
	Scopes        []string `json:"scopes_supported"`
	AuthMethods   []string `json:"token_endpoint_auth_methods_supported"`
}

// keys holds what a provider has published. The library's own set asks the provider again for every token that it cannot
// check, which anyone can send, and never lets go of a withdrawn key otherwise.
type keys struct {
	issuer string
	http   *http.Client
	last   atomic.Pointer[reading]
	// wanted has each waiter's channel closed by the next reading to begin.
	wanted chan chan struct{}
}

// reading is never changed once it is in use. One that failed keeps what the one before it had.
type reading struct {
	description *description
	keys        []*key
	err         error
	// at is when the keys were read.
	at time.Time
}

// key is the same one in every reading that has it.
type key struct {
	jose.JSONWebKey
	published context.Context
	withdraw  context.CancelFunc
}

// keyFor returns the reading's own key if it has that one already.
func (r *reading) keyFor(read jose.JSONWebKey) *key {
	for _, known := range r.keys {
		if known.KeyID == read.KeyID && reflect.DeepEqual(known.Key, read.Key) {
			return known
		}
	}
	k := &key{JSONWebKey: read}
	k.published, k.withdraw = context.WithCancel(context.Background())
	return k
}

func newKeys(issuer string, client *http.Client) *keys {
	k := &keys{issuer: issuer, http: client, wanted: make(chan chan struct{})}
	k.last.Store(&reading{})
	return k
}

// follow is the only one to ask the provider for its keys.
func (k *keys) follow(ctx context.Context, log zerolog.Logger) {
	for pause := time.Duration(0); ; {
		done := make(chan struct{})
		select {
		case k.wanted <- done:
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		for waiting := true; waiting; {
			select {
			case k.wanted <- done:
			default:
				waiting = false
			}
		}
		before := k.last.Load()
		now := *before
		now.err = k.read(ctx, &now)
		k.last.Store(&now)
		for _, old := range before.keys {
			if !slices.Contains(now.keys, old) {
				old.withdraw()
			}
		}
		close(done)
		switch pause = readEvery; {
		case ctx.Err() != nil:
		case now.err != nil && before.err == nil:
			log.Warn().Err(now.err).Int("keys", len(now.keys)).Msg("cannot read the sign-in provider's keys; going by those read before")
		case now.err == nil && before.err != nil:
			log.Info().Msg("the sign-in provider answers again")
		}
		if now.err != nil {
			pause = readAfterError
		}
		sleep.For(ctx, readGap)
	}
}

// fresh waits for a reading that begins after the call.
func (k *keys) fresh(ctx context.Context) *reading {
	select {
	case done := <-k.wanted:
		select {
		case <-done:
			return k.last.Load()
		case <-ctx.Done():
		}
	case <-ctx.Done():
	}
	return &reading{err: ctx.Err()}
}

func (k *keys) read(ctx context.Context, into *reading) error {
	ctx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, k.http), k.issuer)
	var described description
	if err == nil {
		err = provider.Claims(&described)
	}
	if err != nil {
		return err
	}
	into.description = &described
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, described.JWKSURL, nil)
	if err != nil {
		return err
	}
	response, err := k.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var set struct{ Keys []json.RawMessage }
	if err := json.NewDecoder(io.LimitReader(response.Body, maxKeySet)).Decode(&set); err != nil || set.Keys == nil || response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s, with no set of keys", described.JWKSURL, response.Status)
	}
	var published []*key
	for _, encoded := range set.Keys {
		// A key of an unknown type must not spoil the others.
		var key jose.JSONWebKey
		if key.UnmarshalJSON(encoded) == nil && key.IsPublic() && key.Use != "enc" {
			published = append(published, into.keyFor(key))
		}
	}
	into.keys, into.at = published, time.Now()
	return nil
}

func (r *reading) verify(token *jose.JSONWebSignature) (payload []byte, signer *key) {
	for _, key := range r.keys {
		if id := token.Signatures[0].Header.KeyID; id == "" || id == key.KeyID {
			if payload, err := token.Verify(key.JSONWebKey); err == nil {
				return payload, key
			}
		}
	}
	return nil, nil
}

// check is the library's KeySet for one token.
type check struct {
	keys   *keys
	signer *key
	// unreachable is set if the token may be good, and only the provider could tell. The library does not pass errors on.
	unreachable error
}

func (c *check) VerifySignature(ctx context.Context, token string) ([]byte, error) {
	allowed := make([]jose.SignatureAlgorithm, len(algorithms))
	for i, name := range algorithms {
		allowed[i] = jose.SignatureAlgorithm(name)
	}
	signed, err := jose.ParseSignedCompact(token, allowed)
	if err != nil {
		return nil, err
	}
	var payload []byte
	if payload, c.signer = c.keys.last.Load().verify(signed); c.signer != nil {
		return payload, nil
	}
	fresh := c.keys.fresh(ctx)
	if payload, c.signer = fresh.verify(signed); c.signer != nil {
		return payload, nil
	}
	c.unreachable = fresh.err
	return nil, errors.New("none of its present keys signed it")
}
