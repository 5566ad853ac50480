package testenv

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"syscall"
	"testing"
	"time"
)

// A child process holds a copy of every socket from its fork until its exec. Tests start processes all the
// time, so a listener may outlive its Close by a moment. Both functions here allow for that.

// FreeAddress returns a loopback address that stays the test's own, even while nothing listens on it.
// The port is below the range given to outgoing connections, and holding its UDP twin keeps other tests off it.
func FreeAddress(t testing.TB) string {
	t.Helper()
	for range 1000 {
		port := 12000 + rand.N(20000)
		address := "127.0.0.1:" + strconv.Itoa(port)
		reservation, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		t.Cleanup(func() { reservation.Close() })
		if tryPort(port) == nil {
			return address
		}
	}
	t.Fatal("no free loopback port")
	return ""
}

// tryPort binds a port and lets it go again, with no fork in between.
func tryPort(port int) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	return errors.Join(syscall.Bind(socket, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}), syscall.Close(socket))
}

// listen waits for an earlier listener on the address to be gone.
func listen(address string) (net.Listener, error) {
	for deadline := time.Now().Add(Patience); ; time.Sleep(pollInterval) {
		listener, err := net.Listen("tcp", address)
		if !errors.Is(err, syscall.EADDRINUSE) || time.Now().After(deadline) {
			return listener, err
		}
	}
}
