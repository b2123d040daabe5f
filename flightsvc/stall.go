package flightsvc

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

// maxUnread is how many ended calls a busy connection may leave unread for long.
const maxUnread = 16

// link is a connection with its calls.
type link struct {
	conn net.Conn

	mu    sync.Mutex
	calls map[*call]bool
	// unread holds the ended calls whose last messages gRPC may still have.
	unread []*call
}

func newLink(conn net.Conn) *link { return &link{conn: conn, calls: map[*call]bool{}} }

func (k *link) closed() bool {
	conn, ok := k.conn.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := conn.SyscallConn()
	return err != nil || raw.Control(func(uintptr) {}) != nil
}

// listening is a listener that keeps the links. It wraps no connection, since gRPC reads a plain
// TCP connection with less memory.
type listening struct {
	net.Listener
	*limits
}

func (l listening) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if l.connections.enter("connections") == nil {
			l.links.Store(conn.RemoteAddr(), newLink(conn))
			return conn, nil
		}
		l.connections.leave()
		_ = conn.Close()
	}
}

func (l *limits) linkOf(ctx context.Context) *link {
	from, _ := peer.FromContext(ctx)
	if k, open := l.links.Load(from.Addr); open {
		return k.(*link)
	}
	return newLink(nil)
}

func (k *link) add(c *call) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.calls[c] = true
}

func (k *link) remove(c *call) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.calls, c)
	k.unread = slices.DeleteFunc(k.unread, (*call).delivered)
	// gRPC drops the messages of a call that its client has cancelled.
	if c.ctx.Err() == nil || c.stalled {
		c.waiting()
		k.unread = append(k.unread, c)
	}
}

func (c *call) delivered() bool { return c.unsent.Load() == 0 }

func (c *call) waited() time.Duration {
	if since := c.waitingSince.Load(); since != nil {
		return time.Since(*since)
	}
	return 0
}

// shortStall is the time for a client that holds memory while others queue. It leaves them half of
// their patience.
func (l *limits) shortStall() time.Duration { return min(l.stall, l.memory.Queue/2) }

// watch looks for stalled clients and closed connections until stop.
func (l *limits) watch() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var watcher sync.WaitGroup
	watcher.Go(func() {
		defer fault.Recover(new(error))
		for ticks := time.Tick(min(time.Second, l.shortStall()/4)); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			contended := l.memory.Calls.Contended()
			for address, k := range l.links.Range {
				if k := k.(*link); k.closed() {
					l.links.Delete(address)
					l.connections.leave()
				} else {
					l.endStalled(k, contended)
				}
			}
		}
	})
	return func() {
		cancel()
		watcher.Wait()
	}
}

func (l *limits) endStalled(k *link, contended bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for c := range k.calls {
		patience := l.stall
		if contended && (c.sending.Load() || l.memory.Calls.HeldBy(c.ctx) > 0) {
			patience = l.shortStall()
		}
		if c.waited() >= patience {
			c.stalled = true
			_ = c.transport.WriteStatus(status.Newf(codes.ResourceExhausted, // It fails if the client has gone.
				"the call was ended because its client neither sent nor read for %v; make it again", patience))
		}
	}
	// gRPC lets go of an unread message only with its connection. Other calls are spared if they can be.
	k.unread = slices.DeleteFunc(k.unread, (*call).delivered)
	spared := 0
	if len(k.calls) > 0 {
		spared = maxUnread
	}
	if len(k.unread) > spared && k.unread[spared].waited() >= l.stall {
		_ = k.conn.Close()
	}
}
