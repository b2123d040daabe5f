package primary_test

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync"

	"flightd/internal/fault"
	"flightd/internal/store"
)

var errLost = fault.Unavailable("the request or its answer was lost")

// bucket is a store in memory.
type bucket struct {
	sync.Mutex
	files map[string][]byte
	// added sees each new file before it appears.
	added func(name string, content []byte)
}

func (b *bucket) put(name string, content []byte, once bool) error {
	b.Lock()
	defer b.Unlock()
	if _, taken := b.files[name]; taken && once {
		return fs.ErrExist
	}
	b.added(name, content)
	b.files[name] = content
	return nil
}

func (b *bucket) has(name string) bool {
	b.Lock()
	defer b.Unlock()
	_, found := b.files[name]
	return found
}

// link is one server's connection to the bucket. Without a network, it has no faults.
type link struct {
	*bucket
	*network
}

// network loses, delays and repeats requests. Only puts and listings use its random numbers, since a server makes
// those one at a time. So a seed gives one run.
type network struct {
	random *rand.Rand
	// pause lets the other servers run, while this one stands still.
	pause func()
	// late holds the requests that are still on their way.
	late []func()
}

func (n *network) send(request func() error) error {
	if n == nil {
		return request()
	}
	n.pause()
	defer n.pause()
	switch n.random.IntN(60) {
	case 0:
		return errLost
	case 1:
		_ = request()
		return errLost
	case 2:
		n.late = append(n.late, func() { _ = request() })
		return errLost
	case 3:
		n.late = append(n.late, func() { _ = request() })
	case 4: // The client sends it again, after a while. It knows its own file, if that is still there.
		first := request()
		n.pause()
		if second := request(); first != nil {
			return second
		}
		return nil
	}
	return request()
}

type upload struct {
	bytes.Buffer
	link
	name string
	once bool
}

func (u *upload) Abort() {}
func (u *upload) Finish() error {
	if strings.HasPrefix(path.Base(u.name), ".") { // A repeated probe would not know its own file.
		return u.put(u.name, u.Bytes(), u.once)
	}
	return u.send(func() error { return u.put(u.name, u.Bytes(), u.once) })
}

func (l link) Create(ctx context.Context, name string) (store.Writer, error) { return l.Add(ctx, name) }
func (l link) Add(_ context.Context, name string) (store.Writer, error) {
	return &upload{link: l, name: name, once: true}, nil
}

func (l link) Replace(_ context.Context, name string) (store.Writer, error) {
	return &upload{link: l, name: name}, nil
}

func (l link) List(ctx context.Context, dir string) ([]store.Entry, error) {
	return l.ListAfter(ctx, dir, "")
}

func (l link) ListAfter(_ context.Context, dir, after string) ([]store.Entry, error) {
	var entries []store.Entry
	err := l.send(func() error {
		l.Lock()
		defer l.Unlock()
		entries = nil
		for _, name := range slices.Sorted(maps.Keys(l.files)) {
			if strings.HasPrefix(name, dir+"/") && name > dir+"/"+after {
				entries = append(entries, store.Entry{Path: name, Bytes: int64(len(l.files[name]))})
			}
		}
		return nil
	})
	return entries, err
}

func (l link) ReadAt(_ context.Context, name string, p []byte, offset int64) error {
	l.Lock()
	defer l.Unlock()
	content, found := l.files[name]
	if !found {
		return fs.ErrNotExist
	} else if offset+int64(len(p)) > int64(len(content)) {
		return io.ErrUnexpectedEOF
	}
	copy(p, content[offset:])
	return nil
}

func (l link) Delete(_ context.Context, name string) error {
	l.Lock()
	defer l.Unlock()
	delete(l.files, name)
	return nil
}

func (link) SyncDir(context.Context, string) error      { return nil }
func (link) AbortUploads(context.Context, string) error { return nil }
func (link) Locate(name string) string                  { return path.Join("bucket", name) }
func (link) Remote() bool                               { return true }
