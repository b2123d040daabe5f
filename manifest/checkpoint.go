package manifest

import (
	"log/slog"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/dgraph-io/badger/v4"
	"github.com/tidwall/btree"

	"flightd/internal/snapshot"
	"flightd/internal/space"
	"flightd/internal/vec"
)

// A checkpoint is written when replaying the commits since the last would cost more than
// reading one. So a commit's share of it does not grow with the table.
const minUnsavedBytes = 1 << 20

func replayCost(editBytes int64) int64 { return editBytes + 512 }

// checkpoint is a whole version.
type checkpoint struct {
	Definition *snapshot.Definition `cbor:"1,keyasint"`
	Files      []*snapshot.File     `cbor:"2,keyasint"`
	Retired    []Retired            `cbor:"3,keyasint"`
}

// checkpointGuess estimates the size of the table's checkpoint.
func (t *Table) checkpointGuess() int64 {
	size := metadataBytes(t.Schema.Metadata)
	for _, column := range t.Schema.Columns {
		if size += 64 + metadataBytes(column.Field.Metadata); column.Categories != nil {
			size += vec.Bytes(column.Categories)
		}
	}
	return size + t.Totals.Files*int64(64+32*len(t.Schema.Columns)) + t.Totals.DeletedRows*2 + int64(t.retired.Len())*24
}

func metadataBytes(metadata arrow.Metadata) (size int64) {
	for _, value := range metadata.Values() {
		size += int64(len(value))
	}
	return size
}

func (m *Manifest) checkpointOrLog(t *Table) {
	m.checkpointing.Lock()
	defer m.checkpointing.Unlock()
	if now := m.Catalog().Table(t.Name); now == nil || now.Table != t.Table || now.Horizon > t.Version {
		return
	}
	err := space.Require(m.dir, t.savedBytes)
	if err == nil {
		err = m.checkpoint(t)
	}
	if err != nil {
		slog.Warn("no checkpoint was written, so the next start will be slower", "table", t.Name, "error", err)
	}
}

// checkpoint stores a version whole. The caller holds m.checkpointing.
func (m *Manifest) checkpoint(t *Table) error {
	// Writing over a checkpoint could tear it.
	if saved, err := m.hasCheckpoint(t.Table, t.Version); err != nil || saved {
		return err
	}
	whole := checkpoint{t.Definition, slices.Collect(t.Files()), slices.Collect(t.retired.Values())}
	pieces, _, err := entries(versionKey(t.Table, t.Version, snapshotPart), whole)
	if err != nil {
		return err
	}
	// One piece at a time lets commits in between. The mark comes last.
	for _, entry := range append(pieces, badger.NewEntry(checkpointKey(t.Table, t.Version), nil)) {
		m.writing.Lock()
		err := m.update(func(txn *badger.Txn) error { return txn.SetEntry(entry) })
		m.writing.Unlock()
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *Manifest) hasCheckpoint(table snapshot.TableID, version int64) (saved bool, err error) {
	err = m.db.View(func(txn *badger.Txn) error {
		saved = lastCheckpoint(txn, table, version) == version
		return nil
	})
	return saved, err
}

// loadTable rebuilds a version from the last checkpoint before it and the commits since.
func loadTable(txn *badger.Txn, h head, version int64) (t *Table, err error) {
	start := lastCheckpoint(txn, h.Table, version)
	t = &Table{Snapshot: &snapshot.Snapshot{Table: h.Table, Name: h.Name, Version: start}}
	if start > 0 {
		var whole checkpoint
		if t.savedBytes, err = getSized(txn, versionKey(h.Table, start, snapshotPart), &whole); err != nil {
			return nil, err
		}
		t.Snapshot = t.Apply(snapshot.Edit{Definition: whole.Definition, Add: whole.Files})
		t.retired = t.retired.With(func(retired *btree.Map[snapshot.FileID, Retired]) {
			for _, file := range whole.Retired {
				retired.Load(file.ID, file)
			}
		})
	}
	for t.Version < version {
		var edits []storedEdit
		size, err := getSized(txn, versionKey(h.Table, t.Version, editsPart), &edits)
		if err != nil {
			return nil, err
		}
		t, _ = t.after(unpack(t.Definition, edits))
		t.unsavedBytes += replayCost(size)
	}
	var summary Summary
	err = get(txn, versionKey(h.Table, version, summaryPart), &summary)
	t.Time, t.Horizon, t.Changed, t.LastColumn = summary.Time(), h.Horizon, h.Changed, h.LastColumn
	return t, err
}
