package chart

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/tidegate/tidegate/internal/outbound"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/rollout"
)

const maxRedirects = 5

// sourceFor returns the longest source that a URL is under, or an empty one.
func (f Fetcher) sourceFor(target *url.URL) (best rollout.ChartSource) {
	asFolder := func(u *url.URL) string { return origin(u) + strings.TrimSuffix(path.Clean("/"+u.Path), "/") + "/" }
	if problem.HasDotSegment(target.EscapedPath()) { // Only its server knows where it leads.
		return best
	}
	longest := 0
	for _, source := range f.Sources {
		u, err := url.Parse(source.URL)
		if err != nil {
			continue
		}
		if prefix := asFolder(u); len(prefix) > longest && strings.HasPrefix(asFolder(target), prefix) {
			best, longest = source, len(prefix)
		}
	}
	return best
}

func origin(u *url.URL) string {
	usual := "443"
	if u.Scheme == "http" {
		usual = "80"
	}
	return u.Scheme + "://" + strings.ToLower(u.Hostname()) + ":" + cmp.Or(u.Port(), usual)
}

// access is the transport of one download. The chart's source applies to the chart's own server alone.
// Any other that a redirect, an index or a registry names is reached by a source of its own, or by none.
type access struct {
	Fetcher
	home   string
	source rollout.ChartSource
	// negotiated means that the caller logs in at home by itself, as a registry asks.
	negotiated bool
	secrets    []string
}

func (a *access) client() *http.Client {
	return &http.Client{Transport: a, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects {
			return errors.New("it redirects too often")
		}
		if via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https" {
			return errors.New("it redirects from https to http")
		}
		return nil
	}}
}

func (a *access) RoundTrip(request *http.Request) (*http.Response, error) {
	source, atHome := a.source, origin(request.URL) == a.home
	if !atHome {
		source = a.sourceFor(request.URL)
	}
	if !atHome || !a.negotiated {
		password, err := a.password(source)
		if err != nil {
			return nil, err
		}
		request = request.Clone(request.Context())
		request.Header.Del("Authorization")
		if source.Username != "" || password != "" {
			request.SetBasicAuth(source.Username, password)
		}
	}
	if _, secret, sent := strings.Cut(request.Header.Get("Authorization"), " "); sent {
		a.secrets = append(a.secrets, secret)
	}
	dialer := a.Dialer
	if source.URL != "" {
		dialer = dialer.ForLocation()
	}
	client, err := dialer.HTTP(outbound.HTTPOptions{TLS: source.TLS, Fresh: true})
	if err != nil {
		return nil, err
	}
	// Some servers label a .tgz as gzip-encoded, and net/http would then unpack it.
	if request.Header.Get("Accept-Encoding") == "" && !strings.HasSuffix(request.URL.Path, "/index.yaml") {
		request = request.Clone(request.Context())
		request.Header.Set("Accept-Encoding", "identity")
	}
	return client.HTTPClient.Transport.RoundTrip(request)
}

func (a *access) password(source rollout.ChartSource) (string, error) {
	password, err := outbound.Secret(source.PasswordEnv, source.PasswordFile)
	a.secrets = append(a.secrets, password)
	return password, err
}

// redact keeps credentials out of an error: servers repeat them, and the URLs of redirects are often signed.
func (a *access) redact(err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	for _, secret := range a.secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return errors.New(strings.Join(strings.Fields(query.ReplaceAllString(text, "$1")), " "))
}

var query = regexp.MustCompile(`(://[^\s"?]*)\?[^\s"]*`)
