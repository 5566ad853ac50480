package problem

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The limits on a single value. The reference manual lists them too.
const (
	MaxName = 63
	MaxText = 2048
	maxHost = 253
)

var (
	labelPattern   = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?$`)
	versionPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._+-]*$`)
)

// IsLabel reports whether name is a DNS label, which is safe in a subject, a key or a path.
func IsLabel(name string) bool { return len(name) <= MaxName && labelPattern.MatchString(name) }

// CheckLabel accepts a DNS label.
func CheckLabel(name string) error {
	if !IsLabel(name) {
		return fmt.Errorf("%s is not a DNS label: use 1 to %d lower-case letters, digits and hyphens, with no hyphen at either end", Quote(name), MaxName)
	}
	return nil
}

// CheckVersion accepts a version's name, which cannot be read as an option or a path.
func CheckVersion(version string) error {
	if len(version) > MaxName || !versionPattern.MatchString(version) {
		return fmt.Errorf("%s is not a version: use 1 to %d letters, digits and ._+-, beginning with a letter or digit", Quote(version), MaxName)
	}
	return nil
}

// CheckRange accepts least, most and what lies between.
func CheckRange(n, least, most int) error {
	if n < least || n > most {
		return fmt.Errorf("%d is out of range: use %d to %d", n, least, most)
	}
	return nil
}

// CheckLength limits a text by its characters, not its bytes.
func CheckLength(text string, limit int) error {
	if length := utf8.RuneCountInString(text); length > limit {
		return fmt.Errorf("%d characters are too many: the limit is %d", length, limit)
	}
	return nil
}

// CheckLine accepts one line of visible text.
func CheckLine(text string, limit int) error {
	if i := strings.IndexFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }); i >= 0 {
		found, _ := utf8.DecodeRuneInString(text[i:])
		return fmt.Errorf("holds the invisible character %q: write one line of plain text", found)
	}
	return CheckLength(text, limit)
}

// CheckAddress accepts host:port, in a form that stays one word in a router's commands.
func CheckAddress(address string) error {
	if strings.Contains(address, "@") {
		return errors.New("an address holds no @: write only host:port, such as 10.0.0.5:8080")
	}
	colon := strings.LastIndexByte(address, ':')
	if colon < 0 || strings.Contains(address, "/") {
		return fmt.Errorf("%s is not host:port: write it like 10.0.0.5:8080, with no scheme or path", Quote(address))
	}
	host, port := address[:colon], address[colon+1:]
	if n, err := strconv.Atoi(port); err != nil || CheckPort(n) != nil || port != strconv.Itoa(n) {
		return fmt.Errorf("%s does not end in a port: write host:port, with a port from 1 to 65535", Quote(address))
	}
	if ip, err := netip.ParseAddrPort(address); err == nil && ip.Addr().Zone() == "" {
		if ip.Addr().Unmap().IsUnspecified() {
			return fmt.Errorf("%s is an address to listen on: use one at which the server is reached", Quote(address))
		}
		return nil
	}
	if !IsHostName(host) {
		return fmt.Errorf("%s has no valid host: use a DNS name, an IPv4 address, or an IPv6 address in brackets", Quote(address))
	}
	return nil
}

// CheckPort accepts a TCP port other than 0.
func CheckPort(port int) error {
	if port < 1 || port > math.MaxUint16 {
		return fmt.Errorf("%d is not a port: use 1 to 65535", port)
	}
	return nil
}

var numberPattern = regexp.MustCompile(`^(\d+|0[xX][[:xdigit:]]+)$`)

// IsHostName reports whether host is a DNS name.
func IsHostName(host string) bool {
	if len(host) > maxHost {
		return false
	}
	var last string
	for last = range strings.SplitSeq(strings.TrimSuffix(host, "."), ".") {
		if last == "" || len(last) > MaxName || last[0] == '-' || last[len(last)-1] == '-' || strings.ContainsFunc(last, notInWord) {
			return false
		}
	}
	// A name that ends in a number is a mistyped IP address. Routers may read one in hexadecimal too.
	return !numberPattern.MatchString(last)
}

// notInWord passes ASCII letters, digits, hyphens and underscores. The last are not DNS, but container runtimes resolve such names.
func notInWord(r rune) bool {
	return r > unicode.MaxASCII || r != '-' && r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
}

// IsNumber reports whether text is all digits.
func IsNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }
