package deltalog

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/skip"
)

var errInjected = errors.New("injected")

// memoryStore fails a change, before or after making it, when failIn counts down to zero.
type memoryStore struct {
	store.Store
	mu              sync.Mutex
	files           map[string][]byte
	failIn          int
	landsAndFails   bool
	written, listed int
	// late is the last change that failed without being made.
	late func()
}

func (m *memoryStore) change(apply func()) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.failIn--; m.failIn != 0 || m.landsAndFails {
		apply()
	} else {
		m.late = apply
	}
	if m.failIn == 0 {
		return errInjected
	}
	return nil
}

type memoryWriter struct {
	bytes.Buffer
	store *memoryStore
	path  string
	once  bool
}

func (*memoryWriter) Abort() {}

func (w *memoryWriter) Finish() error {
	var taken error
	err := w.store.change(func() {
		if _, exists := w.store.files[w.path]; exists && w.once {
			taken = fs.ErrExist
			return
		}
		w.store.files[w.path], w.store.written = w.Bytes(), w.store.written+w.Len()
	})
	return errors.Join(err, taken)
}

func (m *memoryStore) Add(_ context.Context, path string) (store.Writer, error) {
	return &memoryWriter{store: m, path: path, once: true}, nil
}

func (m *memoryStore) Replace(_ context.Context, path string) (store.Writer, error) {
	return &memoryWriter{store: m, path: path}, nil
}

func (m *memoryStore) SyncDir(context.Context, string) error { return m.change(func() {}) }

func (m *memoryStore) Delete(_ context.Context, path string) error {
	return m.change(func() { delete(m.files, path) })
}

func (*memoryStore) Remote() bool { return false }

func (*memoryStore) Locate(path string) string { return path }

func (m *memoryStore) ReadAt(_ context.Context, path string, p []byte, offset int64) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	content, ok := m.files[path]
	if !ok {
		return fs.ErrNotExist
	}
	copy(p, content[offset:])
	return nil
}

func (m *memoryStore) List(_ context.Context, dir string) (entries []store.Entry, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.listed++
	for _, path := range slices.Sorted(maps.Keys(m.files)) {
		if strings.HasPrefix(path, dir+"/") {
			entries = append(entries, store.Entry{Path: path, Bytes: int64(len(m.files[path]))})
		}
	}
	return entries, nil
}

// fixture is a table with its log, and that log's Source.
type fixture struct {
	*Log
	store    *memoryStore
	versions []*snapshot.Snapshot
	edits    [][]snapshot.Edit
	lastFile snapshot.FileID
	stats    *skip.Stats
}

func definition(types ...arrow.DataType) *snapshot.Definition {
	var columns []snapshot.Column
	for i, t := range types {
		name := string(rune('a' + i))
		columns = append(columns, snapshot.Column{ID: int32(i + 1), Physical: name, Field: arrow.Field{Name: name, Type: t}})
	}
	return &snapshot.Definition{Schema: snapshot.NewSchema(columns, arrow.Metadata{}), Properties: snapshot.DefaultProperties()}
}

func newFixture() *fixture {
	f := &fixture{store: &memoryStore{files: map[string][]byte{}}, versions: []*snapshot.Snapshot{{Table: 1}}, stats: &skip.Stats{}}
	f.edit(snapshot.Edit{Definition: definition(arrow.PrimitiveTypes.Int64)})
	f.restart()
	return f
}

func (f *fixture) restart()                 { f.Log = New(f.store, 1, f) }
func (f *fixture) Head() *snapshot.Snapshot { return f.versions[len(f.versions)-1] }
func (f *fixture) Edits(after int64, _ *snapshot.Definition) ([]snapshot.Edit, error) {
	return f.edits[after], nil
}

func (f *fixture) At(version int64) (*snapshot.Snapshot, error) {
	if version > f.Head().Version {
		return nil, nil
	}
	return f.versions[version], nil
}

func (f *fixture) edit(edits ...snapshot.Edit) {
	next := f.Head().Apply(edits...)
	next.Version++
	f.versions, f.edits = append(f.versions, next), append(f.edits, edits)
}

func (f *fixture) append(files int) { f.edit(f.newFiles(files)) }

func (f *fixture) newFiles(files int) (edit snapshot.Edit) {
	for range files {
		f.lastFile++
		edit.Add = append(edit.Add, &snapshot.File{Table: 1, ID: f.lastFile, Rows: 1 << 20, Bytes: 1, Stats: f.stats})
	}
	return edit
}

// merging returns an OPTIMIZE of some files into one.
func (f *fixture) merging(ids ...snapshot.FileID) snapshot.Edit {
	return snapshot.Edit{Operation: snapshot.Optimize, Remove: ids, Add: f.newFiles(1).Add}
}

// deleteRows scatters them, so that 600 need a file of their own.
func (f *fixture) deleteRows(id snapshot.FileID, count int) {
	rows := roaring.New()
	for i := range count {
		rows.AddInt(len(f.versions) + 1009*i)
	}
	f.edit(snapshot.Edit{Delete: map[snapshot.FileID]*roaring.Bitmap{id: rows}})
}

// read replays a Delta version as the protocol says: a file is its path and its vector. It returns
// each data file's deleted rows, and the table version that the commit names.
func (f *fixture) read(t require.TestingT, version int64) (rows map[string]string, source int64) {
	type key struct {
		path string
		vector
	}
	live := map[key]bool{}
	take := func(a action) error {
		switch {
		case a.CommitInfo != nil:
			source = a.CommitInfo.Source
		case a.Add != nil:
			live[key{a.Add.Path, orZero(a.Add.Vector)}] = true
		case a.Remove != nil:
			delete(live, key{a.Remove.Path, orZero(a.Remove.Vector)})
		}
		return nil
	}
	first := version
	for first > 0 && f.store.files[f.versionPath(first, checkpointSuffix)] == nil {
		first--
	}
	if content := f.store.files[f.versionPath(first, checkpointSuffix)]; content != nil {
		require.NoError(t, readCheckpoint(context.Background(), content, take))
	}
	for v := first; v <= version; v++ {
		require.Contains(t, f.store.files, f.versionPath(v, commitSuffix))
		require.NoError(t, readActions(bytes.NewReader(f.store.files[f.versionPath(v, commitSuffix)]), take))
	}
	rows = map[string]string{}
	for k := range live {
		require.NotContains(t, rows, k.path)
		rows[k.path] = f.decode(t, k.vector).String()
	}
	return rows, source
}

func orZero(v *vector) vector {
	if v == nil {
		return vector{}
	}
	return *v
}

func (f *fixture) decode(t require.TestingT, v vector) *roaring.Bitmap {
	rows, data := roaring.New(), fromZ85(v.Place)
	if v.inFile() {
		require.Contains(t, f.store.files, f.vectorPath(&v))
		data = f.store.files[f.vectorPath(&v)][v.Offset+4:]
	}
	if v.Size > 0 {
		require.EqualValues(t, vectorMagic, binary.LittleEndian.Uint32(data))
		require.NoError(t, rows.UnmarshalBinary(data[16:v.Size]))
	}
	return rows
}

func (f *fixture) expected(s *snapshot.Snapshot) map[string]string {
	rows := map[string]string{}
	for file := range s.Files() {
		rows[f.dataName(file.ID)] = "{}"
		if file.Deleted != nil {
			rows[f.dataName(file.ID)] = file.Deleted.String()
		}
	}
	return rows
}

// commits lists the Delta versions in the store, newest first.
func (f *fixture) commits() (versions []int64) {
	files, _ := f.list(context.Background())
	for _, file := range files {
		if file.suffix == commitSuffix {
			versions = append(versions, file.version)
		}
	}
	return versions
}

func (f *fixture) requireCurrent(t testing.TB) {
	require.NoError(t, f.Publish(t.Context()))
	rows, _ := f.read(t, f.commits()[0])
	require.Equal(t, f.expected(f.Head()), rows)
}
