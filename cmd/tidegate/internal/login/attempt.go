package login

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/tidegate/tidegate/internal/access/signin"
	"github.com/tidegate/tidegate/internal/model"
)

// Attempt is a sign-in that waits for a person to go through the provider's page.
type Attempt struct {
	provider        model.SignInProvider
	state, verifier string
	answers         chan answer
	stop            func()
}

type answer struct {
	code string
	err  error
}

func newAttempt(provider model.SignInProvider, state string) *Attempt {
	return &Attempt{provider: provider, state: state + rand.Text(), verifier: oauth2.GenerateVerifier(), answers: make(chan answer, 1), stop: func() {}}
}

// ByLoopback begins a sign-in that a browser on this machine finishes.
func ByLoopback(provider model.SignInProvider) (*Attempt, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("%w; try --no-browser", err)
	}
	a := newAttempt(provider, fmt.Sprintf("%s%d.", model.StateLoopback, listener.Addr().(*net.TCPAddr).Port))
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got, ours := a.read(r.URL.Query())
		if !ours {
			http.Error(w, "This is not the sign-in that `tidegate login` waits for.", http.StatusBadRequest)
			return
		}
		const done = "You can close this tab, and go back to the terminal.\n"
		w.Header().Set("Content-Length", fmt.Sprint(len(done))) // The page is then whole before the listener closes.
		fmt.Fprint(w, done)
		_ = http.NewResponseController(w).Flush() // It fails only if the browser has gone.
		select {
		case a.answers <- got:
		default:
		}
	})}
	go server.Serve(listener) //nolint:errcheck // It ends when it is closed.
	a.stop = func() { server.Close() }
	return a, nil
}

// ByPaste begins a sign-in that a browser anywhere finishes, by showing a line that is then read from input.
func ByPaste(provider model.SignInProvider, input io.Reader) *Attempt {
	a := newAttempt(provider, model.StatePaste)
	go func() {
		line := ""
		for lines := bufio.NewScanner(input); line == "" && lines.Scan(); {
			line = strings.TrimSpace(lines.Text())
		}
		decoded, err := base64.RawURLEncoding.DecodeString(line)
		values, _ := url.ParseQuery(string(decoded)) // What is cut short lacks the state, which comes last.
		got, ours := a.read(values)
		if err != nil || !ours {
			got.err = errors.New("that is not the whole line for this sign-in; run `tidegate login` again")
		}
		a.answers <- got
	}()
	return a
}

func (a *Attempt) read(values url.Values) (got answer, ours bool) {
	switch got.code = values.Get("code"); {
	case values.Get("at") != a.provider.URL:
		got.err = Elsewhere(model.SignInProvider{Name: a.provider.Name, URL: values.Get("at")})
	case got.code == "":
		got.err = fmt.Errorf("%s did not sign you in: %s", a.provider.Name, values.Get("error"))
	}
	return got, values.Get("state") == a.state && values.Get("provider") == a.provider.Name
}

// Elsewhere refuses a sign-in that is for another server, since ours would be sent all that it takes to finish it there.
func Elsewhere(provider model.SignInProvider) error {
	return fmt.Errorf("this sign-in is for a server at another address; if that is the one you mean, use --server %.200s", provider.Server())
}

// URL is the page that the person must open.
func (a *Attempt) URL() string {
	return a.provider.URL + "?" + url.Values{"state": {a.state}, "challenge": {oauth2.S256ChallengeFromVerifier(a.verifier)}}.Encode()
}

// Wait returns the proof that the person has signed in, and ends the attempt.
func (a *Attempt) Wait(ctx context.Context) (model.Proof, error) {
	defer a.stop()
	select {
	case got := <-a.answers:
		return model.Proof{Code: got.code, Verifier: a.verifier}, got.err
	case <-ctx.Done():
		return model.Proof{}, context.Cause(ctx)
	}
}

// OpenBrowser tries to show the page. The server named it, so nothing but a web address is opened.
func (a *Attempt) OpenBrowser(program string) {
	if signin.CheckSecure(a.URL()) != nil {
		return
	}
	if browser := exec.Command(program, a.URL()); browser.Start() == nil {
		go browser.Wait() //nolint:errcheck // The address is printed too.
	}
}

// Browser returns the program that opens a page on this machine, or "" if there seems to be none.
func Browser() string {
	switch {
	case os.Getenv("BROWSER") != "":
		return os.Getenv("BROWSER")
	case os.Getenv("SSH_CONNECTION") != "":
		return ""
	case runtime.GOOS == "darwin":
		return "open"
	case os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") != "":
		return "xdg-open"
	}
	return ""
}
