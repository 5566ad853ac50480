package outbound

import (
	"context"
	"net"
	"syscall"
)

// Visit connects over TCP and hangs up. It does so with a reset: an orderly close would hold one of the worker's ports for a minute.
func (d Dialer) Visit(ctx context.Context, address string) error {
	return visit(ctx, d.brief(), address)
}

// Knock is Visit, but the reset takes the place of the handshake's last packet, as in HAProxy's checks. So the server's program is not woken,
// and logs nothing. One knock tells as much as one visit. Only visits that go on, though, fill the queue of a program that has frozen.
func (d Dialer) Knock(ctx context.Context, address string) error {
	dialer := d.brief()
	guard := dialer.ControlContext
	dialer.ControlContext = func(ctx context.Context, network, address string, socket syscall.RawConn) error {
		if err := guard(ctx, network, address, socket); err != nil {
			return err
		}
		return socket.Control(withholdAck)
	}
	return visit(ctx, dialer, address)
}

func visit(ctx context.Context, dialer *net.Dialer, address string) error {
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	_ = conn.(*net.TCPConn).SetLinger(0) // It may fail once the server has hung up, which has accepted all the same.
	return conn.Close()
}
