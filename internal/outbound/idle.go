package outbound

import (
	"context"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
)

// maxKept bounds the connections that a process keeps alive. net/http can bound only those of one transport.
const maxKept = 1024

// kept counts the connections of all keepers, and their requests in flight, each of which may open another.
var kept atomic.Int64

// keeper is a transport that keeps connections alive while the process has few.
type keeper struct{ *http.Transport }

func keepAlive(transport *http.Transport) keeper {
	dial := transport.DialContext
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		kept.Add(1)
		return &keptConn{Conn: conn}, nil
	}
	return keeper{transport}
}

func (k keeper) RoundTrip(request *http.Request) (*http.Response, error) {
	defer kept.Add(-1)
	if kept.Add(1) > maxKept {
		request = request.Clone(request.Context())
		request.Close = true
	}
	return k.Transport.RoundTrip(request)
}

type keptConn struct {
	net.Conn
	closed sync.Once
}

func (c *keptConn) Close() error {
	c.closed.Do(func() { kept.Add(-1) })
	return c.Conn.Close()
}
