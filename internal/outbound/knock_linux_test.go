package outbound

import (
	"errors"
	"net"
	"syscall"
	"testing"
)

func TestAKnockFindsAServerWithoutWakingIt(t *testing.T) {
	listener, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	address := listener.Addr().String()
	// A knock that is held up for some 40 ms does send its last packet.
	const knocks = 50
	for range knocks {
		if err := (Dialer{}).Knock(t.Context(), address); err != nil {
			t.Fatal(err)
		}
	}
	client, err := Dialer{}.DialContext(t.Context(), "tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for woken := 0; ; woken++ {
		conn, err := listener.Accept()
		if err != nil || woken == knocks/2 {
			t.Fatalf("the server was woken %d times (%v)", woken, err)
		}
		if conn.Close(); conn.RemoteAddr().String() == client.LocalAddr().String() {
			break
		}
	}
	listener.Close()
	if err := (Dialer{}).Knock(t.Context(), address); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("a closed port gave %v", err)
	}
}

func TestAVisitReachesTheServersProgram(t *testing.T) {
	listener, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if err := (Dialer{}).Visit(t.Context(), listener.Addr().String()); err != nil {
		t.Fatal(err)
	}
	client, err := Dialer{}.DialContext(t.Context(), "tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	first, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	if first.Close(); first.RemoteAddr().String() == client.LocalAddr().String() {
		t.Error("the server accepted only the connection that came after it")
	}
}
