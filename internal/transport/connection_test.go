package transport

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flightd/internal/budget"
)

func TestAConnectionPastTheLimitIsClosed(t *testing.T) {
	l := &server{memory: budget.New(budget.MinBytes), Options: Options{Stall: 10 * time.Millisecond}}
	l.connections.limit = 1
	defer l.watchConnections()()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	accepted := make(chan net.Conn, 2)
	go func() {
		for range cap(accepted) {
			conn, _ := trackingListener{listener, l}.Accept()
			accepted <- conn
		}
	}()
	dial := func() net.Conn {
		conn, err := net.Dial("tcp", listener.Addr().String())
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}

	dial()
	first := <-accepted
	_, err = dial().Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
	require.NoError(t, first.Close())
	require.Eventually(t, func() bool { return l.connections.open.Load() == 0 }, time.Minute, time.Millisecond)
	dial()
	require.NoError(t, (<-accepted).Close())
}
