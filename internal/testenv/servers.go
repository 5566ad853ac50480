package testenv

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
)

// Server is a Redis or NATS server that a test may kill and start again on the same address and data.
type Server struct {
	*Process
	Address string
	URL     string
	Dir     string
	command []string
	ready   string
}

// Redis starts a redis-server with an append-only file. Extra arguments override the defaults.
func Redis(t testing.TB, args ...string) *Server {
	t.Helper()
	program := Program(t, "redis-server")
	s, host, port := newServer(t, "redis", "eady to accept connections")
	s.command = append([]string{program, "--bind", host, "--port", port, "--dir", s.Dir, "--save", "", "--appendonly", "yes"}, args...)
	s.Restart(t)
	return s
}

// NATS starts a nats-server with JetStream.
func NATS(t testing.TB, args ...string) *Server {
	t.Helper()
	program := NATSProgram(t)
	s, host, port := newServer(t, "nats", "Server is ready")
	s.command = append([]string{program, "-a", host, "-p", port, "-js", "-sd", s.Dir}, args...)
	s.Restart(t)
	return s
}

// NATSProgram returns the path of the nats-server that go.mod names.
func NATSProgram(t testing.TB) string {
	t.Helper()
	program, err := natsProgram()
	if err != nil {
		t.Fatalf("building nats-server: %v", err)
	}
	return strings.TrimSpace(string(program))
}

var natsProgram = sync.OnceValues(func() ([]byte, error) {
	build := exec.Command("go", "tool", "-n", "nats-server")
	build.Env = append(os.Environ(), "CGO_ENABLED=0") // As for the binary, so that it is compiled only once.
	return build.Output()
})

func newServer(t testing.TB, scheme, ready string) (s *Server, host, port string) {
	address := FreeAddress(t)
	host, port, _ = net.SplitHostPort(address)
	return &Server{Address: address, URL: scheme + "://" + address, Dir: t.TempDir(), ready: ready}, host, port
}

// Restart kills the server if it runs, starts it, and waits until it is ready.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	if s.Process != nil {
		s.Kill()
	}
	s.Process = Start(t, exec.Command(s.command[0], s.command[1:]...))
	Eventually(t, func() error {
		if strings.Contains(s.Output(), s.ready) {
			return nil
		}
		if s.Exited() {
			t.Fatalf("%s exited at once", s.command[0])
		}
		return fmt.Errorf("%s is not ready", s.command[0])
	})
}
