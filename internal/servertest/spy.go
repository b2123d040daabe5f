package servertest

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/metadata"

	"flightd/internal/commitlog"
	"flightd/internal/snapshot"
	"flightd/internal/store"
)

// Op is one operation on a store. Kind is the name of its method.
type Op struct {
	Context    context.Context
	Kind, Path string
}

// An Interceptor is called in place of each operation, which it may run with do.
type Interceptor func(op Op, do func() error) error

// Spy is a store whose operations a test can see, fail and hold up.
type Spy struct {
	store.Store
	interceptor, logInterceptor, commitLogInterceptor atomic.Pointer[Interceptor]
	// gates maps the header of a paused call to its *gate.
	gates sync.Map
}

type gate struct {
	arrive func()
	open   chan struct{}
}

const gateHeader = "gate"

// Intercept sets the interceptor, which is nil for none. It sees all but the files of the Delta logs and the commit log.
func (s *Spy) Intercept(i Interceptor) { s.interceptor.Store(&i) }

// InterceptLog sets the interceptor for the Delta logs' files, which the background writes at unpredictable times.
func (s *Spy) InterceptLog(i Interceptor) { s.logInterceptor.Store(&i) }

// InterceptCommitLog sets the interceptor for the entries and checkpoints of the commit log.
func (s *Spy) InterceptCommitLog(i Interceptor) { s.commitLogInterceptor.Store(&i) }

// Pause starts a call, and returns once that has taken its snapshot and is about to touch its first data file. The
// call waits there until resume, which returns its error. If it ends without touching a file, paused is false. The
// call must use the context that it is given.
func (s *Spy) Pause(ctx context.Context, call func(context.Context) error) (resume func() error, paused bool) {
	arrived, done, id := make(chan struct{}), make(chan error, 1), rand.Text()
	g := &gate{sync.OnceFunc(func() { close(arrived) }), make(chan struct{})}
	s.gates.Store(id, g)
	go func() { done <- call(metadata.AppendToOutgoingContext(ctx, gateHeader, id)) }()
	select {
	case <-arrived:
		paused = true
	case err := <-done:
		done <- err
	}
	return func() error {
		s.gates.Delete(id)
		close(g.open)
		return <-done
	}, paused
}

func (s *Spy) run(op Op, do func() error) error {
	if strings.HasPrefix(op.Path, snapshot.DataDir) && strings.Contains(op.Path, "/_") {
		return intercept(s.logInterceptor.Load(), op, do)
	} else if strings.HasPrefix(op.Path, commitlog.EntryDir) || strings.HasPrefix(op.Path, commitlog.CheckpointDir) {
		return intercept(s.commitLogInterceptor.Load(), op, do)
	}
	for _, id := range metadata.ValueFromIncomingContext(op.Context, gateHeader) {
		if found, ok := s.gates.Load(id); ok && strings.HasPrefix(op.Path, snapshot.DataDir) {
			g := found.(*gate)
			g.arrive()
			select {
			case <-g.open:
			case <-op.Context.Done():
				return op.Context.Err()
			}
		}
	}
	return intercept(s.interceptor.Load(), op, do)
}

func intercept(i *Interceptor, op Op, do func() error) error {
	if i != nil && *i != nil {
		return (*i)(op, do)
	}
	return do()
}

// Create implements store.Store.
func (s *Spy) Create(ctx context.Context, path string) (store.Writer, error) {
	return s.start(Op{ctx, "Create", path}, s.Store.Create)
}

// Replace implements store.Store.
func (s *Spy) Replace(ctx context.Context, path string) (store.Writer, error) {
	return s.start(Op{ctx, "Replace", path}, s.Store.Replace)
}

// Add implements store.Store.
func (s *Spy) Add(ctx context.Context, path string) (store.Writer, error) {
	return s.start(Op{ctx, "Add", path}, s.Store.Add)
}

func (s *Spy) start(op Op, open func(context.Context, string) (store.Writer, error)) (store.Writer, error) {
	w := &spyWriter{spy: s, ctx: op.Context, path: op.Path}
	err := s.run(op, func() (err error) {
		w.Writer, err = open(op.Context, op.Path)
		return err
	})
	if err != nil && w.Writer != nil {
		w.Abort()
	}
	return w, err
}

// SyncDir implements store.Store.
func (s *Spy) SyncDir(ctx context.Context, dir string) error {
	return s.run(Op{ctx, "SyncDir", dir}, func() error { return s.Store.SyncDir(ctx, dir) })
}

// ReadAt implements store.Store.
func (s *Spy) ReadAt(ctx context.Context, path string, p []byte, offset int64) error {
	return s.run(Op{ctx, "ReadAt", path}, func() error { return s.Store.ReadAt(ctx, path, p, offset) })
}

// List implements store.Store.
func (s *Spy) List(ctx context.Context, dir string) (entries []store.Entry, err error) {
	err = s.run(Op{ctx, "List", dir}, func() (err error) {
		entries, err = s.Store.List(ctx, dir)
		return err
	})
	return entries, err
}

// ListAfter implements store.Store.
func (s *Spy) ListAfter(ctx context.Context, dir, after string) (entries []store.Entry, err error) {
	err = s.run(Op{ctx, "ListAfter", dir}, func() (err error) {
		entries, err = s.Store.ListAfter(ctx, dir, after)
		return err
	})
	return entries, err
}

// Delete implements store.Store.
func (s *Spy) Delete(ctx context.Context, path string) error {
	return s.run(Op{ctx, "Delete", path}, func() error { return s.Store.Delete(ctx, path) })
}

type spyWriter struct {
	store.Writer
	spy  *Spy
	ctx  context.Context
	path string
}

func (w *spyWriter) Write(p []byte) (n int, err error) {
	err = w.spy.run(Op{w.ctx, "Write", w.path}, func() (err error) {
		n, err = w.Writer.Write(p)
		return err
	})
	return n, err
}

func (w *spyWriter) Finish() error { return w.spy.run(Op{w.ctx, "Finish", w.path}, w.Writer.Finish) }
