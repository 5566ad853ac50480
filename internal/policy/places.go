package policy

import (
	"errors"
	"net/url"
	"regexp"
	"strings"

	"github.com/tidegate/tidegate/internal/problem"
)

// place returns a value as it must be written between two parts of a text so as to stay text, or says why it cannot be.
// The parts have a mask in place of each character of another parameter.
type place func(before, value, after string) (string, error)

// mask is in no valid text, and means nothing in any syntax.
const mask = "\x00"

// inText is for a text with no syntax, and for a name or a header's value, which is checked as a whole afterwards.
func inText(_, value, _ string) (string, error) { return value, nil }

func inKey(_, _, _ string) (string, error) {
	return "", errors.New("would be the name of a field: write the name out")
}

var (
	wholeHost = regexp.MustCompile(`^[\w.:\[\]-]*$`)
	hostPart  = regexp.MustCompile(`^[\w.-]*$`)
)

const digits = "0123456789."

// inHost is for host:port. A value may be all of the host, or a part that leaves the rest in charge.
func inHost(before, value, after string) (string, error) {
	rest, _, _ := strings.Cut(after, ":")
	switch whole := before == "" && rest == "" || before == "["; {
	case whole && wholeHost.MatchString(value):
	case !hostPart.MatchString(value):
		return "", errors.New("cannot be in a host or a port: use only letters, digits and _.-")
	case strings.HasSuffix(before, ".") && strings.Trim(before, digits) == "" && rest == "" && strings.Trim(value, digits) != "":
		return "", errors.New("would make a name of an IP address: use only digits")
	case strings.Contains(value, ".") && !strings.HasSuffix("."+before, ".") && !strings.Contains(rest, "."):
		return "", errors.New("would move the host to another domain: leave the dots out, or make the whole host a parameter")
	}
	return value, nil
}

var (
	inAuthority = regexp.MustCompile(`^[^/?]*://([^/?]*)$`)
	pathOrQuery = regexp.MustCompile(`[/?].*`)
)

// inURL is for a URL, or a path with its query.
func inURL(before, value, after string) (string, error) {
	switch authority := inAuthority.FindStringSubmatch(before); {
	case before == "" && after == "":
		return value, nil
	case strings.Contains(before, "?"):
		return url.QueryEscape(value), nil
	case authority != nil:
		return inHost(authority[1], value, pathOrQuery.ReplaceAllString(after, ""))
	case before == "" && strings.ContainsAny(after[:1], "/?"+mask) && !strings.HasPrefix(strings.TrimLeft(after, mask), ":"):
		if strings.ContainsAny(value, "?#") {
			return "", errors.New("would make a query of what follows it: leave ? and # out")
		}
		return value, nil
	case !strings.Contains(before, "/") && (!strings.HasPrefix(before, mask) || strings.Contains(after, "://")):
		return inHost(mask, value, "") // It is in the scheme, or in nothing that could become a URL.
	}
	segments := strings.Split(value, "/")
	for i, segment := range segments {
		if problem.HasDotSegment(segment) {
			return "", errors.New("would leave the path that it is in: remove its . and .. segments")
		}
		segments[i] = url.PathEscape(segment)
	}
	return strings.Join(segments, "/"), nil
}

var (
	// queryToken is a string that may not be closed yet, a comment, a matcher's operator, or any other sign.
	queryToken = regexp.MustCompile(`(?s)"(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?|` + "`[^`]*`?" + `|#[^\n]*|[=!]~|!=|\S`)
	// plainWord is a name, a number or a duration.
	plainWord = regexp.MustCompile(`^([\w:]+|-?\d*\.?\d+([eE][+-]?\d+)?)$`)
)

// inQuery is for PromQL.
func inQuery(before, value, _ string) (string, error) {
	if strings.HasSuffix(before, `\`) {
		return "", errors.New("would be escaped by the backslash before it: remove that")
	}
	// The mask is in the last token: a string or a comment that is open, or else one of its own.
	operator, last := "", ""
	for _, token := range queryToken.FindAllString(before+mask, -1) {
		if !strings.HasPrefix(last, "#") {
			operator = last
		}
		last = token
	}
	quote := last[:1]
	switch quoted := strings.ContainsAny(quote, "\"'`"); {
	case quoted && (operator == "=~" || operator == "!~"):
		value = regexp.QuoteMeta(value)
	case quoted && (operator == "=" || operator == "!="):
	case !plainWord.MatchString(value): // Any other string may be a function's pattern.
		return "", errors.New("is not a plain name or number: in a query, other text can only be a label's value, in quotes")
	default:
		return value, nil
	}
	if quote != "`" {
		return strings.NewReplacer(`\`, `\\`, quote, `\`+quote).Replace(value), nil
	}
	if strings.Contains(value, quote) {
		return "", errors.New("would end the string: put the parameter in double quotes")
	}
	return value, nil
}

var (
	// A dot or a hyphen by itself begins no comment, and ends no string or pattern.
	neutralWord = regexp.MustCompile(`^(\w+([.-]\w+)*|-\d+(\.\d+)?)$`)
	neutralPath = regexp.MustCompile(`^(/|(/?\w+([.-]\w+)*)+/?)$`)
)

// inAnyQuery is for a named source, whose language may differ from one location to the next. No escape is right in all of
// them, so it takes only values that need none.
func inAnyQuery(before, value, after string) (string, error) {
	enclosed := func(opening, closing string) bool {
		return strings.HasSuffix(before, opening) && strings.HasPrefix(after, closing)
	}
	switch whole := enclosed(`"`, `"`) || enclosed("'", "'") || enclosed(":", ",") || enclosed(":", "}"); {
	case strings.HasSuffix(before, `\`):
		return "", errors.New("would be escaped by the backslash before it: remove that")
	case strings.HasSuffix(before, "-") && strings.HasPrefix(value, "-"):
		return "", errors.New("would begin a comment with the hyphen before it: put a space between them")
	case neutralWord.MatchString(value), whole && neutralPath.MatchString(value):
		return value, nil
	}
	return "", errors.New("could be syntax in a named source's query: use letters, digits and _ with single dots or hyphens between, and / only in a whole string or tag value")
}

// inLabel is for the value of a preset's label, whose only syntax is *.
func inLabel(_, value, _ string) (string, error) {
	if strings.Contains(value, "*") {
		return "", errors.New("would match other series with its *, or drop the label: leave it out, or write the * in the check itself")
	}
	return value, nil
}
