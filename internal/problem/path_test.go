package problem

import "testing"

func TestADotSegmentIsFoundInEverySpelling(t *testing.T) {
	for _, path := range []string{
		"..", "/a/..", "/a/./b", "/a/%2e%2E/b", "/a/%252e%252e/b", "/a/%25252e%25252e%25252fb", "/a/%%32%65%%32%65/b", "/a/.%2e/b",
		`/a\..\b`, "/a%5c..%5cb", "/a%255c..%255cb", "/a/..;/b", "/a/..%3bx=1/b", "/a/..%253b/b", "/a/..%00/b", "/a/..%20/b", "/a/..%3f",
		"/a/%u002e%u002e/b", "/a/%c0%ae%c0%ae/b", "/a/%ef%bc%8e%ef%bc%8e/b", "/100%/%252e%252e/b", "/a/%2525252525252525252e",
	} {
		if !HasDotSegment(path) {
			t.Errorf("%s passes", path)
		}
	}
	for _, path := range []string{"", "/", "/.well-known/health", "/a..b/c", "/v1..v2", "/a/...b", "/group%2Fproject/1.2.", "/100%25", "/50%", "/caf%C3%A9"} {
		if HasDotSegment(path) {
			t.Errorf("%s is refused", path)
		}
	}
}
