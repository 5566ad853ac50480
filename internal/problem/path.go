package problem

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// maxDecodings is more layers of escapes than any chain of proxies takes off.
const maxDecodings = 8

var (
	// escape is %2e, or IIS's %u002e.
	escape = regexp.MustCompile(`%([[:xdigit:]]{2}|[uU][[:xdigit:]]{4})`)
	// dotSegment also ends where servers cut or trim a segment: at a parameter, a query, a space or a control character.
	dotSegment = regexp.MustCompile(`(^|[/\\])\.\.?([/\\;?#\x00-\x20]|$)`)
	// overlong holds the forms of . / and \ that only lax decoders of UTF-8 take.
	overlong = strings.NewReplacer("\xc0\xae", ".", "\xe0\x80\xae", ".", "\xc0\xaf", "/", "\xe0\x80\xaf", "/", "\xc1\x9c", `\`)
)

// HasDotSegment reports whether some server could find a . or .. segment in a URL's path.
// Each proxy on the way may take off a layer of escapes.
func HasDotSegment(path string) bool {
	if !strings.ContainsFunc(path, func(r rune) bool { return r == '.' || r == '%' || r > unicode.MaxASCII }) {
		return false
	}
	for range maxDecodings {
		if dotSegment.MatchString(path) {
			return true
		}
		decoded := norm.NFKC.String(overlong.Replace(escape.ReplaceAllStringFunc(path, unescape)))
		if decoded == path {
			return false
		}
		path = decoded
	}
	return true
}

func unescape(escaped string) string {
	code, _ := strconv.ParseUint(strings.TrimLeft(escaped, "%uU"), 16, 16) // The pattern has matched.
	if len(escaped) == len("%2e") {
		return string([]byte{byte(code)})
	}
	return string(rune(code))
}
