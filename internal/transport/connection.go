package transport

import (
	"context"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"flightd/internal/fault"
)

// maxUnread is how many ended calls a client may leave unread on a connection that has other calls.
const maxUnread = 16

// connection is a client's connection, with its calls.
type connection struct {
	conn net.Conn

	mu    sync.Mutex
	calls map[*call]bool
	// unread holds, oldest first, the ended calls whose last messages gRPC may still have.
	unread []*call
}

func (n *connection) closed() bool {
	conn, ok := n.conn.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := conn.SyscallConn()
	return err != nil || raw.Control(func(uintptr) {}) != nil
}

// trackingListener registers each connection, and closes those past the limit. It does not wrap them
// to learn when they close, since gRPC reads a plain TCP connection with less memory.
type trackingListener struct {
	net.Listener
	*server
}

func (l trackingListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if l.connections.acquire("connections") == nil {
			l.byAddress.Store(conn.RemoteAddr(), &connection{conn: conn, calls: map[*call]bool{}})
			return conn, nil
		}
		l.connections.release()
		_ = conn.Close()
	}
}

func (s *server) connectionOf(ctx context.Context) *connection {
	from, _ := peer.FromContext(ctx)
	if n, open := s.byAddress.Load(from.Addr); open {
		return n.(*connection)
	}
	return &connection{calls: map[*call]bool{}} // It closed as the call began.
}

func (n *connection) add(c *call) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.calls[c] = true
}

func (n *connection) remove(c *call) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.calls, c)
	n.unread = slices.DeleteFunc(n.unread, (*call).allSent)
	// gRPC drops the messages of a call that its client has cancelled.
	if c.ServerStream.Context().Err() == nil || c.stalled {
		c.waitingSince.Store(new(time.Now()))
		n.unread = append(n.unread, c)
	}
}

// contendedStall is the stall timeout of a call that holds memory while others wait for it. It is half
// of their own timeout, so they get the memory before they fail.
func (s *server) contendedStall() time.Duration { return min(s.Stall, s.memory.AdmissionTimeout/2) }

// watchConnections ends stalled calls and forgets closed connections, until stop.
func (s *server) watchConnections() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var watcher sync.WaitGroup
	watcher.Go(func() {
		defer fault.Recover(new(error))
		for ticks := time.Tick(min(time.Second, s.contendedStall()/4)); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			for address, n := range s.byAddress.Range {
				if n := n.(*connection); n.closed() {
					s.byAddress.Delete(address)
					s.connections.release()
				} else {
					s.endStalled(n)
				}
			}
		}
	})
	return func() {
		cancel()
		watcher.Wait()
	}
}

// holdsWantedMemory reports whether other work waits for memory that a call holds. An OPTIMIZE may wait for
// that of a query's groups and sorted rows.
func (c *call) holdsWantedMemory() bool {
	calls, spillable := c.server.memory.Calls, c.server.memory.Spillable
	return calls.Contended() && (c.sending.Load() || calls.HeldBy(c.ctx) > 0) ||
		spillable.Contended() && spillable.HeldBy(c.ctx) > 0
}

func (s *server) endStalled(n *connection) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for c := range n.calls {
		timeout := s.Stall
		if c.holdsWantedMemory() {
			timeout = s.contendedStall()
		}
		if c.waited() >= timeout {
			c.stalled = true
			_ = c.raw.WriteStatus(status.Newf(codes.ResourceExhausted, // It fails if the client has gone.
				"the call was ended because its client neither sent nor read for %v; make it again", timeout))
		}
	}
	// gRPC frees an unread message only when its connection closes. That would break the connection's
	// other calls, so while it has any, a few unread messages are allowed.
	n.unread = slices.DeleteFunc(n.unread, (*call).allSent)
	allowed := 0
	if len(n.calls) > 0 {
		allowed = maxUnread
	}
	if len(n.unread) > allowed && n.unread[allowed].waited() >= s.Stall {
		_ = n.conn.Close()
	}
}
