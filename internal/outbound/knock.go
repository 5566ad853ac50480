package outbound

import (
	"context"
	"net"
	"syscall"
)

// Knock finds out whether a server takes TCP connections, as HAProxy's checks do. It answers the server's half of the handshake
// with a reset. So the server's program is not woken, and logs nothing, and none of the worker's ports is held for a minute.
func (d Dialer) Knock(ctx context.Context, address string) error {
	dialer := d.brief()
	guard := dialer.ControlContext
	dialer.ControlContext = func(ctx context.Context, network, address string, socket syscall.RawConn) error {
		if err := guard(ctx, network, address, socket); err != nil {
			return err
		}
		return socket.Control(withholdAck)
	}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	_ = conn.(*net.TCPConn).SetLinger(0) // It may fail once the server has hung up, which has accepted all the same.
	return conn.Close()
}
