package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/term"
	"github.com/tidegate/tidegate/internal/allow"
	"github.com/tidegate/tidegate/internal/proxy"
	"github.com/tidegate/tidegate/internal/router/webhook/server"
)

// proxyGrace is how long requests in flight get to finish when the proxy stops.
const proxyGrace = 25 * time.Second

type proxyFlags struct {
	listen, admin, route, tokenFile string
	domains, trusted                []string
}

func proxyCommand() *cobra.Command {
	var flags proxyFlags
	cmd := &cobra.Command{
		Use:   "proxy",
		Short: "Run a small weighted reverse proxy that Tidegate can steer",
		Long: `Run a small weighted reverse proxy. Clients connect to --listen. A Location
steers it through --admin, with router: {webhook: {url: "http://ADMIN"}}.
It keeps its routes in memory. Without --token-file, --admin asks for no credentials.

After a restart, Tidegate's next drift check puts the routes back. On SIGTERM,
requests in flight get 25 seconds to finish.

A request's Host names its route: shop, shop.localhost, or shop.DOMAIN for a
--route-domain. Without --route-domain, so does any host that begins with "shop.".
Teams name their own routes, so set it to keep them from claiming a host such as
api.example.com. A request that names no route goes to --route, or to the only
route, or gets 404. A route that was taken down gives 503.

Any 10,000 requests give each version exactly its share. An endpoint that takes no
connection within 2 seconds is passed over until it does. A request that could not
be sent goes to another endpoint of its version, and never to another version. If
the connection breaks before an answer, the request gets 503, but a GET, HEAD or
OPTIONS with no body is first tried once more.

Requests pass unchanged, but for hop-by-hop headers. X-Forwarded-* and Forwarded
are kept only from a --trusted-proxy. Bodies stream, and upgrades work.

It reports draining, and keeps counters for comparisons. A request is timed until its
answer's headers arrive. Each try that got no answer is an error, as is a client that
gave up. The latency bounds are 1, 1.2, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 7.5, 8
and 9 times each power of ten, from 0.1 ms to 60 s.`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := refuseEmpty(cmd.Flags(), "token-file"); err != nil {
				return err
			}
			return flags.run(cmd.Context(), term.New(cmd.ErrOrStderr()))
		},
	}
	cmd.Flags().StringVar(&flags.listen, "listen", "127.0.0.1:8080", "`address` for clients' traffic")
	cmd.Flags().StringVar(&flags.admin, "admin", "127.0.0.1:9000", "`address` for the webhook-router protocol")
	cmd.Flags().StringVar(&flags.route, "route", "", "`name` of the route for requests whose Host names none (default: the only route)")
	cmd.Flags().StringVar(&flags.tokenFile, "token-file", "", "`file` of the bearer token that every call to --admin must bring")
	cmd.Flags().StringSliceVar(&flags.domains, "route-domain", nil, "`domain` under which the Host ROUTE.DOMAIN names a route, as under localhost; may be repeated")
	cmd.Flags().StringSliceVar(&flags.trusted, "trusted-proxy", nil, "address or `range` of a proxy in front, whose forwarded headers are kept; may be repeated")
	return cmd
}

var domainPattern = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)

func (f *proxyFlags) proxy() (*proxy.Proxy, error) {
	p := proxy.New()
	for _, text := range f.domains {
		domain := strings.ToLower(strings.Trim(text, ". "))
		if !domainPattern.MatchString(domain) {
			return nil, fmt.Errorf("--route-domain %q is not a domain; write it like apps.example.com, with no * or port", text)
		}
		p.Domains = append(p.Domains, domain)
	}
	for _, text := range f.trusted {
		addresses, err := allow.ParseRange(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("--trusted-proxy %w", err)
		}
		p.Trusted = append(p.Trusted, addresses)
	}
	return p, nil
}

func (f *proxyFlags) run(ctx context.Context, out *term.Printer) error {
	p, err := f.proxy()
	if err != nil {
		return err
	}
	token, err := readTokenFile(f.tokenFile)
	if err != nil {
		return err
	}
	traffic, err := net.Listen("tcp", f.listen)
	if err != nil {
		return fmt.Errorf("%w; give a free host:port with --listen", err)
	}
	defer traffic.Close()
	admin, err := net.Listen("tcp", f.admin)
	if err != nil {
		return fmt.Errorf("%w; give a free host:port with --admin", err)
	}
	defer admin.Close()

	out.Print(term.Line{term.Plain.Textf("Serving traffic on http://%s, steered through http://%s", traffic.Addr(), admin.Addr())})
	if address, ok := admin.Addr().(*net.TCPAddr); ok && !address.IP.IsLoopback() && token == "" {
		out.Print(term.Line{term.Yellow.Text("warning: "), term.Plain.Text("whoever can reach --admin can redirect all traffic; give --token-file, or keep it on a private network")})
	}

	// If either server fails, the other stops too.
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	ended := make(chan error)
	go func() { ended <- serveUntil(ctx, traffic, p.Traffic(f.route)) }()
	go func() { ended <- serveUntil(ctx, admin, server.Guard(token, p.Admin())) }()
	err = <-ended
	stop()
	return errors.Join(err, <-ended)
}

// readTokenFile returns "" if there is no file to read. An empty file must not pass for that.
func readTokenFile(name string) (string, error) {
	if name == "" {
		return "", nil
	}
	text, err := os.ReadFile(name)
	if err != nil {
		return "", fmt.Errorf("--token-file: %w", err)
	}
	if words := strings.Fields(string(text)); len(words) == 1 {
		return words[0], nil
	}
	return "", fmt.Errorf("--token-file must hold one token and nothing else; to make one: openssl rand -hex 32 > %s", name)
}

// serveUntil serves until the context ends, and then lets the requests in flight finish.
func serveUntil(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, DisableGeneralOptionsHandler: true}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), proxyGrace)
	defer cancel()
	if err := server.Shutdown(grace); err != nil {
		return fmt.Errorf("cut off requests to %s that were still running after %v: %w", listener.Addr(), proxyGrace, err)
	}
	return nil
}
