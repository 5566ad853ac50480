package signin

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/tidegate/tidegate/internal/validate"
	"github.com/tidegate/tidegate/rollout"
)

// Claims holds a token's values as text. A list gives its claim several, and one inside an object has a name such as realm_access.roles.
type Claims map[string][]string

// UnmarshalJSON reads a token's payload.
func (c *Claims) UnmarshalJSON(payload []byte) error {
	var values map[string]any
	decoder := json.NewDecoder(bytes.NewReader(payload))
	decoder.UseNumber() // An id must keep all its digits.
	if err := decoder.Decode(&values); err != nil {
		return err
	}
	*c = Claims{}
	for name, value := range values {
		c.add(name, value)
	}
	return nil
}

func (c Claims) add(name string, value any) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for key, inner := range value {
			c.add(name+"."+key, inner)
		}
	case []any:
		for _, item := range value {
			c.add(name, item)
		}
	default:
		c[name] = append(c[name], fmt.Sprint(value))
	}
}

// Admit returns the caller that a genuine token's claims make, or else the sentence that refuses them.
func (p Provider) Admit(claims Claims) (caller rollout.Caller, refusal string) {
	claims = vouchedFor(claims)
	nameClaim := cmp.Or(p.NameClaim, "sub")
	if p.ForPeople() {
		nameClaim = cmp.Or(p.NameClaim, "email")
	}
	// No other claim stands in, or one person could have two names.
	names := claims[nameClaim]
	if len(names) != 1 || names[0] == "" {
		return caller, fmt.Sprintf("The token from %s has no verified %s to name you by. Have the provider send it, or ask an admin to set nameClaim.", p.Name, nameClaim)
	}
	caller = rollout.Caller{Name: actor(p.Name, names[0]), Provider: p.Name}
	for _, rule := range p.Rules {
		if !rule.fits(claims) {
			continue
		}
		if right := rule.right(); !slices.ContainsFunc(caller.Rights, func(held rollout.Right) bool { return reflect.DeepEqual(held, right) }) {
			caller.Rights = append(caller.Rights, right)
		}
	}
	if len(caller.Rights) == 0 {
		return rollout.Caller{}, fmt.Sprintf("No sign-in rule gives %s a role. The token has %.500s. Ask an admin for a rule that fits.", caller.Name, p.relevant(claims))
	}
	return caller, ""
}

// vouchedFor drops an address that its holder merely typed in, and gives any other one spelling.
func vouchedFor(claims Claims) Claims {
	vouched := maps.Clone(claims)
	delete(vouched, "email")
	if !slices.ContainsFunc(claims["email_verified"], func(said string) bool { return !strings.EqualFold(said, "true") }) {
		for _, address := range claims["email"] {
			vouched["email"] = append(vouched["email"], lowerASCII(address))
		}
	}
	return vouched
}

// lowerASCII leaves other letters alone, since the Kelvin sign would become a k.
func lowerASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII {
			return r
		}
		return unicode.ToLower(r)
	}, text)
}

// actor gives each of a provider's names one of its own, which history keeps unchanged. No token's name and no provider's has a colon.
func actor(provider, name string) string {
	var escaped strings.Builder
	escaped.WriteString(provider + ":")
	for _, r := range name {
		if unicode.IsPrint(r) && r != ' ' && r != '%' {
			escaped.WriteRune(r)
		} else {
			escaped.WriteString(url.PathEscape(string(r)))
		}
	}
	whole := escaped.String()
	if validate.CleanActor(whole) == whole {
		return whole
	}
	// It is too long. No escaped name has %~.
	digest := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%.74s%%~%x", whole, digest[:12])
}

func (r Rule) fits(claims Claims) bool {
	for claim, pattern := range r.Match {
		if claim == "email" {
			pattern = lowerASCII(pattern)
		}
		if !slices.ContainsFunc(claims[claim], func(value string) bool { return fits(pattern, value) }) {
			return false
		}
	}
	return true
}

// fits takes each * for any text. Unlike path.Match, it lets one span slashes, and has no other special character.
func fits(pattern, value string) bool {
	head, pattern, starred := strings.Cut(pattern, "*")
	value, found := strings.CutPrefix(value, head)
	if !starred {
		return found && value == ""
	}
	for found {
		if head, pattern, starred = strings.Cut(pattern, "*"); !starred {
			return strings.HasSuffix(value, head)
		}
		_, value, found = strings.Cut(value, head)
	}
	return false
}

// relevant lists a token's own values of the claims that rules look at.
func (p Provider) relevant(claims Claims) string {
	described := map[string]string{}
	for _, rule := range p.Rules {
		for claim := range rule.Match {
			if described[claim] = "no " + claim; len(claims[claim]) > 0 {
				described[claim] = fmt.Sprintf("%s %.200q", claim, strings.Join(claims[claim], ", "))
			}
		}
	}
	return strings.Join(slices.Sorted(maps.Values(described)), "; ")
}
