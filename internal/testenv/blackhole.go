package testenv

import (
	"net"
	"syscall"
	"testing"
	"time"
)

// BlackHole makes a free address drop connection attempts, as a host behind a broken switch does.
// A listener whose queue is full ignores them.
func BlackHole(t testing.TB, address string) string {
	t.Helper()
	listener, err := listen(address)
	Check(t, err)
	t.Cleanup(func() { listener.Close() })
	Check(t, Must(listener.(*net.TCPListener).SyscallConn()).Control(func(fd uintptr) { Check(t, syscall.Listen(int(fd), 0)) }))
	for range 256 {
		conn, err := net.DialTimeout("tcp", address, 200*time.Millisecond)
		if err != nil {
			return address
		}
		t.Cleanup(func() { conn.Close() })
	}
	t.Fatalf("%s goes on accepting connections", address)
	return ""
}
