package node

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/rs/zerolog"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/api"
	"github.com/tidegate/tidegate/cmd/tidegate/internal/api/openid"
)

const maxHeaderBytes = 64 << 10

// serverErrors brings net/http's complaints, which quote what clients sent, into the structured log.
type serverErrors struct{ log zerolog.Logger }

func (s serverErrors) Write(line []byte) (int, error) {
	level, text := zerolog.WarnLevel, strings.TrimSpace(string(line))
	if strings.Contains(text, "TLS handshake error") {
		level = zerolog.DebugLevel // Anyone who can connect can cause one.
	}
	s.log.WithLevel(level).Msg(text)
	return len(line), nil
}

// listen opens the HTTP listener, and returns its URL.
func listen(o Options) (listener net.Listener, url string, err error) {
	var certificate tls.Certificate
	secure := o.TLSCert != "" || o.TLSKey != ""
	if secure {
		if certificate, err = tls.LoadX509KeyPair(o.TLSCert, o.TLSKey); err != nil {
			return nil, "", fmt.Errorf("--tls-cert and --tls-key must name a certificate and its key: %w", err)
		}
	}
	if listener, err = net.Listen("tcp", o.Listen); err != nil {
		return nil, "", fmt.Errorf("%w: choose another address with --listen", err)
	}
	if !secure {
		return listener, "http://" + listener.Addr().String(), nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{certificate}, NextProtos: []string{"h2", "http/1.1"}}
	return tls.NewListener(listener, config), "https://" + listener.Addr().String(), nil
}

// openGate refuses an API that anyone on the network could drive.
func (n *Node) openGate(ctx context.Context, listener net.Listener) (err error) {
	if !n.options.has(roleAPI) {
		return nil
	}
	loopback := listener.Addr().(*net.TCPAddr).IP.IsLoopback()
	var providers openid.Providers
	if n.options.OIDCFile != "" {
		if providers, err = openid.Read(n.options.OIDCFile); err != nil {
			return fmt.Errorf("--oidc: %w", err)
		}
	}
	if n.gate, err = api.NewGate(ctx, n.store, loopback, providers); err != nil {
		return err
	}
	switch {
	case loopback:
	case n.options.Throwaway:
		return errors.New("this server starts with no tokens, so it listens only on loopback: use --listen 127.0.0.1:7070, or `tidegate serve` with a token")
	case !n.gate.HasTokens() && len(providers) == 0:
		return fmt.Errorf("--listen %s is beyond loopback, and there are no tokens, so anyone could drive the API: "+
			"first run `tidegate tokens create NAME --role admin --redis URL`, or give --oidc, or use --listen 127.0.0.1:7070", n.options.Listen)
	case n.options.TLSCert == "":
		n.log.Warn().Msg("tokens reach this API unencrypted: give --tls-cert and --tls-key, unless a proxy in front of it does TLS")
	}
	following, stop := context.WithCancel(context.Background())
	n.onStop(stop)
	go n.gate.Follow(following)
	providers.Follow(following, n.log)
	return nil
}
