package rewrite_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"flightd/internal/column"
	"flightd/internal/datafile"
	"flightd/internal/rewrite"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/internal/vec"
	"flightd/layout"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errInjected = errors.New("injected failure")

// memStore keeps files in memory. If failAt is set, it fails the operation with that number.
type memStore struct {
	store.Store
	mu          sync.Mutex
	files       map[string][]byte
	ops, failAt int
	remote      bool
}

func (m *memStore) Remote() bool { return m.remote }

func (m *memStore) do(op func()) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ops++; m.ops == m.failAt {
		return errInjected
	}
	op()
	return nil
}

func (m *memStore) Create(_ context.Context, path string) (store.Writer, error) {
	return &memWriter{store: m, path: path}, m.do(func() { m.files[path] = nil })
}

func (m *memStore) ReadAt(_ context.Context, path string, p []byte, offset int64) error {
	var data []byte
	if err := m.do(func() { data = m.files[path] }); err != nil {
		return err
	}
	_, err := io.ReadFull(io.NewSectionReader(bytes.NewReader(data), offset, int64(len(p))), p)
	return err
}

func (m *memStore) Delete(_ context.Context, path string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.files, path)
	return nil
}

func (m *memStore) paths() []string { return slices.Sorted(maps.Keys(m.files)) }

type memWriter struct {
	store    *memStore
	path     string
	data     bytes.Buffer
	finished bool
}

func (w *memWriter) Write(p []byte) (int, error) {
	if err := w.store.do(func() {}); err != nil {
		return 0, err
	}
	return w.data.Write(p)
}

func (w *memWriter) Finish() error {
	return w.store.do(func() { w.store.files[w.path], w.finished = w.data.Bytes(), true })
}

func (w *memWriter) Abort() {
	if !w.finished {
		_ = w.store.Delete(context.Background(), w.path)
	}
}

// table stands in for the manifest: it applies each bin to a snapshot.
type table struct {
	*snapshot.Snapshot
	t      testing.TB
	env    rewrite.Env
	lastID snapshot.FileID
}

// newTable makes a table with columns c0, c1, ... of these types, and keys at these positions.
func newTable(t testing.TB, types []arrow.DataType, keys ...int) *table {
	columns := make([]snapshot.Column, len(types))
	for i, dtype := range types {
		name := fmt.Sprint("c", i)
		columns[i] = snapshot.Column{ID: int32(i), Physical: name, Field: arrow.Field{Name: name, Type: dtype, Nullable: true}}
	}
	definition := &snapshot.Definition{Schema: snapshot.NewSchema(columns, arrow.Metadata{}), Properties: snapshot.DefaultProperties()}
	for _, key := range keys {
		definition.ClusterBy = append(definition.ClusterBy, column.Leaf{Column: int32(key)})
	}
	tb := &table{Snapshot: &snapshot.Snapshot{Table: 1, Definition: definition}, t: t}
	tb.env = rewrite.Env{Store: &memStore{files: map[string][]byte{}}, TempDir: t.TempDir(), Workers: 2, NewFileID: tb.newFileID}
	return tb
}

func (tb *table) newFileID() (snapshot.FileID, error) {
	tb.lastID++
	return tb.lastID, nil
}

func typesOf(columns []arrow.Array) (types []arrow.DataType) {
	for _, column := range columns {
		types = append(types, column.DataType())
	}
	return types
}

func (tb *table) append(columns ...arrow.Array) *snapshot.File {
	id, _ := tb.newFileID()
	w, err := datafile.Create(tb.t.Context(), tb.env.Store, tb.Table, id, tb.Schema.Columns)
	require.NoError(tb.t, err)
	for group := range (vec.Batch{Rows: columns[0].Len(), Columns: columns}).Split(datafile.GroupRows, datafile.GroupBytes) {
		require.NoError(tb.t, w.WriteGroup(group))
	}
	f, err := w.Finish()
	require.NoError(tb.t, err)
	tb.Snapshot = tb.Apply(snapshot.Edit{Add: []*snapshot.File{f}})
	return f
}

func (tb *table) delete(rows map[snapshot.FileID]*roaring.Bitmap) {
	tb.Snapshot = tb.Apply(snapshot.Edit{Delete: rows})
}

func (tb *table) plan(r layout.Request) layout.Plan {
	r.Properties = tb.Properties
	return layout.Pick(tb.Snapshot, r)
}

func (tb *table) run(bin layout.Bin) *rewrite.Result {
	result, err := rewrite.Run(tb.t.Context(), tb.env, tb.Schema, bin)
	require.NoError(tb.t, err)
	return result
}

func (tb *table) commit(bin layout.Bin, result *rewrite.Result) {
	edit := snapshot.Edit{Add: result.Files}
	for _, f := range bin.Files {
		edit.Remove = append(edit.Remove, f.ID)
	}
	tb.Snapshot = tb.Apply(edit)
	result.Close()
}

// optimize returns the rows that it rewrote.
func (tb *table) optimize(r layout.Request) (rows int64) {
	for _, bin := range tb.plan(r).Bins {
		tb.commit(bin, tb.run(bin))
		rows += bin.Rows()
	}
	return rows
}

// vacuum deletes the files that the snapshot lacks.
func (tb *table) vacuum() {
	kept := map[string]bool{}
	for f := range tb.Files() {
		kept[f.Path()] = true
	}
	maps.DeleteFunc(tb.env.Store.(*memStore).files, func(path string, _ []byte) bool { return !kept[path] })
}

func (tb *table) open(f *snapshot.File) *datafile.Reader {
	reader, err := datafile.Open(tb.t.Context(), tb.env.Store, f)
	require.NoError(tb.t, err)
	return reader
}

// read returns all of a file's rows, deleted ones included.
func (tb *table) read(f *snapshot.File) vec.Batch {
	reader := tb.open(f)
	var groups []vec.Batch
	for i, group := range reader.Groups() {
		columns, err := reader.Read(tb.t.Context(), i, tb.Schema.Fields(), datafile.Options{})
		require.NoError(tb.t, err)
		groups = append(groups, vec.Batch{Rows: int(group.Rows), Columns: columns})
	}
	return vec.ConcatBatches(groups)
}
