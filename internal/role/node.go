// Package role decides whether a server is the primary of its store or follows the store's log, and what it may
// answer meanwhile. docs/replication.md states the guarantees.
//
// The log alone keeps commits safe. The timers here decide when a standby takes over, and how old a read may be.
package role

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"flightd/internal/commitlog"
	"flightd/internal/primary"
	"flightd/manifest"
)

// Role is what a server does for its store.
type Role string

// The roles. A standby follows the log and takes over from a silent primary. A replica only follows.
const (
	Primary Role = "primary"
	Standby Role = "standby"
	Replica Role = "replica"
)

const (
	// DefaultMaxLag is the default of Options.MaxLag.
	DefaultMaxLag = 10 * time.Second
	// writeGrace is how long the writes that are under way may go on after HandOver.
	writeGrace = 250 * time.Millisecond
)

// Options configures a Node.
type Options struct {
	primary.Options
	// Role is the one to start in. The default is Primary.
	Role Role
	// MaxLag is how long a follower answers after it last read the log to its end.
	MaxLag time.Duration
}

// Work is what the rest of the server does when its role or its tables change. One call runs at a time.
type Work interface {
	// Lead starts a primary's background work. orphans lists the files that earlier primaries left.
	Lead(orphans func(context.Context) ([]string, error))
	// Pause stops that work.
	Pause()
	// Flush makes a primary's last writes, after Pause. A primary that was deposed makes none.
	Flush() error
	// Resigned comes last, once the manifest takes no more writes.
	Resigned()
	// Followed says that a follower may have applied commits since this catalog.
	Followed(before manifest.Catalog)
}

// Node is one server's part in its store. It is safe for concurrent use.
type Node struct {
	options  Options
	manifest *manifest.Manifest
	work     Work
	created  time.Time
	state    atomic.Pointer[state]
	// wake makes a follower read the log at once.
	wake chan struct{}

	// left ends at HandOver, and stopped at Close.
	left, stopped context.Context
	leave, stop   context.CancelFunc
	running       sync.WaitGroup
	// termErr is how the last term ended, and lostErr is checkFolder's. Read them after running.
	termErr, lostErr error
}

// state is immutable.
type state struct {
	leading bool
	// synced is when the last read of the log that reached its end began. It is zero if there was none since the
	// server last led.
	synced time.Time
	// failure is the error of the last read, if that failed.
	failure error
	// replaced is closed when there is a newer state.
	replaced chan struct{}
}

// New returns a node that answers nothing until Start.
func New(o Options, work Work) *Node {
	o.Role, o.MaxLag = cmp.Or(o.Role, Primary), cmp.Or(o.MaxLag, DefaultMaxLag)
	o.Heartbeat = cmp.Or(o.Heartbeat, primary.DefaultHeartbeat)
	o.Silence = cmp.Or(o.Silence, 3*o.Heartbeat)
	n := &Node{options: o, manifest: o.Manifest, work: work, created: time.Now(), wake: make(chan struct{}, 1)}
	n.state.Store(&state{replaced: make(chan struct{})})
	return n
}

func (n *Node) setState(s state) {
	s.replaced = make(chan struct{})
	close(n.state.Swap(&s).replaced)
}

// Start takes the first role, and changes roles in the background until HandOver or Close.
func (n *Node) Start(ctx context.Context) error {
	if err := n.join(ctx); err != nil {
		return err
	}
	n.stopped, n.stop = context.WithCancel(context.WithoutCancel(ctx))
	n.left, n.leave = context.WithCancel(n.stopped)
	n.noteRole()
	n.running.Go(func() {
		for n.state.Load().leading || n.follow(n.left) {
			n.noteRole()
			if n.termErr = n.lead(n.left); n.left.Err() == nil {
				n.noteRole()
			}
		}
	})
	if n.manifest.HasLog() {
		n.running.Go(func() { n.watchFolder(n.left) })
	}
	return nil
}

func (n *Node) join(ctx context.Context) error {
	if n.options.Role == Primary {
		// A primary that comes back after a failover has its usual command line, and should make the pair whole.
		err := n.start(ctx)
		if _, neverServed := os.Stat(memberFile(n.options.Dir)); neverServed != nil || !errors.Is(err, primary.ErrHeld) {
			return err
		}
		slog.Warn("another server is the primary by now, so this one is its standby", "primary", n.manifest.Position().Primary.Address)
	}
	switch err := n.read(ctx, primary.Follow); {
	case errors.Is(err, commitlog.ErrNoLog):
		slog.Warn("no primary has used this store yet", "store", n.options.Store.Locate(""))
	case err != nil:
		return err
	case n.options.Role == Standby && primary.IsOwn(n.options.Options):
		n.promote(ctx)
	}
	return nil
}

// start makes the server the primary as a plain `flightd serve` does, which creates the log if need be.
func (n *Node) start(ctx context.Context) error {
	orphans, err := primary.Start(ctx, n.options.Options)
	if err == nil {
		n.beginTerm(func(context.Context) ([]string, error) { return orphans, nil })
	}
	return err
}

func (n *Node) beginTerm(orphans func(context.Context) ([]string, error)) {
	n.setState(state{leading: true})
	n.work.Lead(orphans)
	if n.manifest.HasLog() {
		slog.Info("this server is the primary", "epoch", n.manifest.Position().Epoch, "url", n.options.Address)
	}
}

// lead returns once the term is over: another server has taken over, or ctx has ended.
func (n *Node) lead(ctx context.Context) (err error) {
	select {
	case <-n.manifest.Deposed():
	case <-ctx.Done():
		select {
		case <-n.stopped.Done():
		case <-time.After(writeGrace):
		}
	}
	n.work.Pause()
	n.setState(state{})
	if n.manifest.Primary() == nil {
		err = n.work.Flush()
	}
	defer n.work.Resigned()
	// After this long, a standby takes over without being told.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), max(n.options.Silence, DefaultMaxLag))
	defer cancel()
	return errors.Join(err, n.manifest.StepDown(ctx))
}

// HandOver is for a server that begins to stop. In the background, a primary lets a standby take over, and a standby
// no longer will. Reads that are under way go on. A server without a log has nothing to hand over.
func (n *Node) HandOver() {
	if n.manifest.HasLog() {
		n.leave()
	}
}

// Left returns a context that ends once the server has begun to give up its role for good, and so should stop.
func (n *Node) Left() context.Context { return n.left }

// Close ends the server's role, and returns the error of its last writes.
func (n *Node) Close() error {
	n.stop()
	n.running.Wait()
	return errors.Join(n.lostErr, n.termErr)
}
