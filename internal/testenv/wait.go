package testenv

import (
	"net"
	"testing"
	"time"
)

// Patience is how long a test waits for something that should happen at once.
// It is generous, since it only matters when the test fails.
const Patience = 60 * time.Second

const pollInterval = 20 * time.Millisecond

// Eventually waits until check returns nil, and fails the test with its last error if it never does.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still after %v: %v", Patience, err)
		}
		time.Sleep(pollInterval)
	}
}

// AwaitListener waits until the address accepts a TCP connection.
func AwaitListener(t testing.TB, address string) {
	t.Helper()
	Eventually(t, func() error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}
