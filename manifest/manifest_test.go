package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/dgraph-io/badger/v4"
	"github.com/stretchr/testify/require"

	"flightd/internal/column"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/value"
	"flightd/skip"
)

var definition = &snapshot.Definition{
	Schema:     snapshot.NewSchema([]snapshot.Column{{ID: 3, Physical: "x", Field: arrow.Field{Name: "x", Type: arrow.PrimitiveTypes.Int64}}}, arrow.Metadata{}),
	ClusterBy:  []column.Leaf{{Column: 3}},
	Properties: snapshot.DefaultProperties(),
}

func open(t testing.TB, dir string, options Options) *Manifest {
	m, err := Open(dir, options)
	require.NoError(t, err)
	return m
}

func file(id int) *snapshot.File {
	return &snapshot.File{Table: 1, ID: snapshot.FileID(id), Rows: 100, Bytes: 10, Groups: 1, Stats: &skip.Stats{Rows: 100}}
}

func adding(files ...*snapshot.File) snapshot.Edit {
	return snapshot.Edit{Operation: snapshot.Append, Add: files}
}

// commit applies an edit to the head of table t, and creates the table if it is missing.
func commit(m *Manifest, edit snapshot.Edit, receipts ...Receipt) error {
	return m.Commit(func(heads Catalog) (Proposal, error) {
		base := &snapshot.Snapshot{Table: 1, Name: "t"}
		if head := heads.Table("t"); head != nil {
			base = head.Snapshot
		} else {
			edit.Definition = definition
		}
		return Proposal{Changes: []TableCommit{{Base: base, Edits: []snapshot.Edit{edit}}}, Receipts: receipts}, nil
	})
}

func contents(s *snapshot.Snapshot) (files []string) {
	for f := range s.Files() {
		files = append(files, fmt.Sprint(f.ID, f.DeletedRows(), len(f.Partition)))
	}
	return files
}

func countKeys(t *testing.T, m *Manifest, prefix []byte) (n int) {
	require.NoError(t, m.db.View(func(txn *badger.Txn) error {
		for range items(txn, prefix, nil) {
			n++
		}
		return nil
	}))
	return n
}

func TestEveryVersionSurvivesCheckpointsAndRestarts(t *testing.T) {
	dir, rng := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	m := open(t, dir, Options{})
	want := map[int64][]string{}
	for id := 1; id <= 120; id++ {
		added := file(id)
		added.Partition = value.Key(bytes.Repeat([]byte{0xff}, rng.IntN(60_000)))
		edit := adding(added)
		if head := m.Catalog().Table("t"); head != nil {
			files := slices.Collect(head.Files())
			if victim := files[rng.IntN(len(files))]; id%3 == 0 {
				edit.Remove = []snapshot.FileID{victim.ID}
			} else {
				edit.Delete = map[snapshot.FileID]*roaring.Bitmap{victim.ID: roaring.BitmapOf(uint32(victim.DeletedRows()))}
			}
		}
		require.NoError(t, commit(m, edit))
		want[int64(id)] = contents(m.Catalog().Table("t").Snapshot)
	}
	before := m.Catalog().Table("t")
	require.NoError(t, m.Close())

	m = open(t, dir, Options{})
	defer m.Close()
	head := m.Catalog().Table("T")
	require.Greater(t, countKeys(t, m, checkpointPrefix(1)), 1)
	require.Equal(t, before.head(), head.head())
	require.Equal(t, before.Totals, head.Totals)
	require.Equal(t, before.ObsoleteBy(120), head.ObsoleteBy(120))
	require.Equal(t, definition.Properties, head.Properties)
	require.True(t, definition.Schema.SameColumns(head.Schema))
	for version := int64(1); version <= 120; version += 7 {
		old, pin, err := m.At(head, version)
		require.NoError(t, err)
		require.Equal(t, want[version], contents(old))
		found, err := m.AsOf(head, old.Time)
		require.NoError(t, err)
		require.Equal(t, version, found.Version)
		pin.Release()
	}
}

func TestCommitLargerThanABadgerTransaction(t *testing.T) {
	dir := t.TempDir()
	files := make([]*snapshot.File, 40_000)
	for i := range files {
		files[i] = file(i + 1)
		files[i].Partition = value.Key(fmt.Sprintf("%0100d", i))
	}
	m := open(t, dir, Options{})
	require.NoError(t, commit(m, adding(files...)))
	require.NoError(t, m.Close())
	m = open(t, dir, Options{})
	defer m.Close()
	require.EqualValues(t, len(files), m.Catalog().Table("t").Totals.Files)
}

func TestStaleBaseIsRefused(t *testing.T) {
	m := open(t, t.TempDir(), Options{})
	defer m.Close()
	require.NoError(t, commit(m, adding(file(1))))
	stale := m.Catalog().Table("t").Snapshot
	require.NoError(t, commit(m, adding(file(2))))
	require.ErrorIs(t, m.Commit(func(Catalog) (Proposal, error) {
		return Proposal{Changes: []TableCommit{{Base: stale, Edits: []snapshot.Edit{adding(file(3))}}}}, nil
	}), ErrStale)
	require.EqualValues(t, 2, m.Catalog().Table("t").Version)
}

func TestCommitsThatWaitTogetherShareASync(t *testing.T) {
	var writes atomic.Int32
	proceed := make(chan struct{})
	m := open(t, t.TempDir(), Options{AroundWrite: func(_ int, write func() error) error {
		writes.Add(1)
		<-proceed
		return write()
	}})
	defer m.Close()
	var writers sync.WaitGroup
	errs := make([]error, 17)
	start := func(i int) {
		writers.Go(func() { errs[i] = commit(m, adding(file(i+1)), Receipt{ID: fmt.Sprint(min(i, 15))}) })
	}
	start(0)
	require.Eventually(t, func() bool { return writes.Load() == 1 }, time.Minute, time.Millisecond)
	for i := 1; i < len(errs); i++ {
		start(i)
	}
	require.Eventually(t, func() bool {
		m.queue.Lock()
		defer m.queue.Unlock()
		return len(m.queue.waiting) == 16
	}, time.Minute, time.Millisecond)
	close(proceed)
	writers.Wait()
	require.EqualValues(t, 2, writes.Load())
	require.EqualValues(t, 16, m.Catalog().Table("t").Version)
	require.NoError(t, errors.Join(errs[:15]...))
	require.ErrorIs(t, errors.Join(errs[15:]...), ErrRepeated)
}

func TestForgettingRespectsPinsAndLeavesNoTrace(t *testing.T) {
	dir := t.TempDir()
	m := open(t, dir, Options{})
	defer m.Close()
	secret := file(1)
	secret.Partition = "a-secret-value"
	require.NoError(t, commit(m, adding(secret)))
	reader := m.Pin("t")
	for id := 2; id <= 40; id++ {
		require.NoError(t, commit(m, snapshot.Edit{Operation: snapshot.Overwrite, Remove: []snapshot.FileID{snapshot.FileID(id - 1)}, Add: []*snapshot.File{file(id)}}))
	}
	horizon, unneeded, err := m.Forget(m.Catalog().Table("t"), 40)
	require.NoError(t, err)
	require.EqualValues(t, 1, horizon)
	require.Empty(t, unneeded)

	reader.Release()
	horizon, unneeded, err = m.Forget(m.Catalog().Table("t"), 40)
	require.NoError(t, err)
	require.EqualValues(t, 40, horizon)
	require.Len(t, unneeded, 39)
	head := m.Catalog().Table("t")
	_, _, err = m.At(head, 39)
	require.ErrorIs(t, err, fault.ErrNotFound)
	require.Equal(t, 2, countKeys(t, m, tablePrefix(1)), "a summary and a snapshot")

	traces := func() (n int) {
		names, _ := filepath.Glob(filepath.Join(dir, "*"))
		for _, name := range names {
			data, _ := os.ReadFile(name)
			n += bytes.Count(data, []byte(secret.Partition))
		}
		return n
	}
	require.Positive(t, traces())
	require.NoError(t, m.EraseForgotten(head))
	require.Zero(t, traces())
	require.NoError(t, commit(m, adding(file(41))))
	old, _, err := m.At(m.Catalog().Table("t"), 40)
	require.NoError(t, err)
	require.Equal(t, contents(head.Snapshot), contents(old))
}

func TestDroppedTableIsErasedOnceUnpinned(t *testing.T) {
	dir := t.TempDir()
	m := open(t, dir, Options{})
	require.NoError(t, commit(m, adding(file(1))))
	m.PinAll()
	require.NoError(t, commit(m, snapshot.Edit{Operation: snapshot.Drop}))
	require.Empty(t, m.Erasable())
	require.NoError(t, m.Close())

	m = open(t, dir, Options{})
	defer m.Close()
	require.Equal(t, []snapshot.TableID{1}, m.Erasable())
	require.NoError(t, m.Erase(1))
	require.Equal(t, 1, countKeys(t, m, nil), "only the position is left")
}

func TestNewerOrDamagedRecordIsRefused(t *testing.T) {
	for offset, want := range map[int]string{0: "upgrade flightd", headerBytes + 1: "checksum"} {
		dir := t.TempDir()
		m := open(t, dir, Options{})
		require.NoError(t, commit(m, adding(file(1))))
		record, err := encode(m.Catalog().Table("t").head())
		require.NoError(t, err)
		record[offset]++
		require.NoError(t, m.db.Update(func(txn *badger.Txn) error { return txn.Set(headKey(1), record) }))
		require.NoError(t, m.Close())
		_, err = Open(dir, Options{})
		require.ErrorContains(t, err, want)
	}
}

func TestOpensAfterACrashLeftEmptyLogs(t *testing.T) {
	dir := t.TempDir()
	m := open(t, dir, Options{})
	require.NoError(t, commit(m, adding(file(1))))
	require.NoError(t, m.Close())
	for _, name := range []string{"00009.mem", "000009.vlog"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	m = open(t, dir, Options{})
	defer m.Close()
	require.EqualValues(t, 1, m.Catalog().Table("t").Version)
}

func TestBaseFromAFailedWriteIsRefused(t *testing.T) {
	m := open(t, t.TempDir(), Options{})
	defer m.Close()
	require.NoError(t, commit(m, adding(file(1))))
	// A commit that waits behind another in its batch sees a head like this one.
	unwritten, _ := m.Catalog().Table("t").after([]snapshot.Edit{adding(file(2))})
	require.NoError(t, commit(m, adding(file(3))))
	require.ErrorIs(t, m.Commit(func(Catalog) (Proposal, error) {
		return Proposal{Changes: []TableCommit{{Base: unwritten.Snapshot, Edits: []snapshot.Edit{adding(file(4))}}}}, nil
	}), ErrStale)
}

// A table that a damaged block hid would have its files swept.
func TestDamageAnywhereInBadgersFilesIsRefused(t *testing.T) {
	dir := t.TempDir()
	m := open(t, dir, Options{})
	require.NoError(t, m.Commit(func(Catalog) (p Proposal, _ error) {
		for id := range snapshot.TableID(200) {
			edits := []snapshot.Edit{{Operation: snapshot.Create, Definition: definition}}
			p.Changes = append(p.Changes, TableCommit{Base: &snapshot.Snapshot{Table: id + 1, Name: fmt.Sprint(id)}, Edits: edits})
		}
		return p, nil
	}))
	require.NoError(t, m.Close())
	name := filepath.Join(dir, "000001.sst")
	content, err := os.ReadFile(name)
	require.NoError(t, err)
	for _, at := range []int{5000, 9000, len(content) / 2, len(content) - 100, len(content) - 3} {
		damaged := bytes.Clone(content)
		damaged[at] ^= 1
		require.NoError(t, os.WriteFile(name, damaged, 0o600))
		_, err := Open(dir, Options{})
		require.ErrorIs(t, err, fault.ErrCorrupt)
	}
	require.NoError(t, os.Remove(name))
	_, err = Open(dir, Options{})
	require.ErrorIs(t, err, fault.ErrCorrupt)
}
