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

// A checkpoint is written once replaying the commits since the last one would cost more than reading a checkpoint,
// and at least minReplayBytes. So checkpoints add a constant share to the cost of commits, however large the
// table.
const minReplayBytes = 1 << 20

func replayCost(editBytes int64) int64 { return editBytes + 512 }

// checkpoint holds all of one version, so that loading it needs no earlier commit.
type checkpoint struct {
	Definition *snapshot.Definition `cbor:"1,keyasint"`
	Files      []*snapshot.File     `cbor:"2,keyasint"`
	Obsolete   []ObsoleteFile       `cbor:"3,keyasint"`
}

// estimateCheckpointBytes estimates the size of the table's checkpoint.
func (t *Table) estimateCheckpointBytes() int64 {
	size := metadataBytes(t.Schema.Metadata)
	for _, column := range t.Schema.Columns {
		if size += 64 + metadataBytes(column.Field.Metadata); column.Categories != nil {
			size += vec.Bytes(column.Categories)
		}
	}
	return size + t.Totals.Files*int64(64+32*len(t.Schema.Columns)) + t.Totals.DeletedRows*2 + int64(t.obsolete.Len())*24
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
	if now := m.Catalog().ByID(t.Table); now == nil || now.Horizon > t.Version {
		return
	}
	err := space.Require(m.dir, t.checkpointBytes)
	if err == nil {
		err = m.checkpoint(t)
	}
	if err != nil {
		slog.Warn("no checkpoint was written, so the next start will be slower", "table", t.Name, "error", err)
	}
}

// checkpoint stores a version whole. The caller holds m.checkpointing.
func (m *Manifest) checkpoint(t *Table) error {
	// A crash while a checkpoint is overwritten could leave pieces of both.
	if saved, err := m.hasCheckpoint(t.Table, t.Version); err != nil || saved {
		return err
	}
	whole := checkpoint{t.Definition, slices.Collect(t.Files()), slices.Collect(t.obsolete.Values())}
	pieces, _, err := entries(versionKey(t.Table, t.Version, snapshotPart), whole)
	if err != nil {
		return err
	}
	// Commits may run between two pieces. The checkpoint key, which says that all are there, comes last.
	for ; len(pieces) > 1; pieces = pieces[1:] {
		if err := m.store(pieces[0]); err != nil {
			return err
		}
	}
	return m.store(pieces[0], mutation{Key: checkpointKey(t.Table, t.Version)})
}

func (m *Manifest) hasCheckpoint(table snapshot.TableID, version int64) (saved bool, err error) {
	err = m.view(func(txn *badger.Txn) error {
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
		if t.checkpointBytes, err = getSized(txn, versionKey(h.Table, start, snapshotPart), &whole); err != nil {
			return nil, err
		}
		t.Snapshot = t.Apply(snapshot.Edit{Definition: whole.Definition, Add: whole.Files})
		t.obsolete = t.obsolete.With(func(obsolete *btree.Map[snapshot.FileID, ObsoleteFile]) {
			for _, file := range whole.Obsolete {
				obsolete.Load(file.ID, file)
			}
		})
	}
	return advance(txn, t, h, version)
}

// advance applies the commits from an earlier version of a table up to this one.
func advance(txn *badger.Txn, from *Table, h head, version int64) (t *Table, err error) {
	t = new(*from)
	t.Snapshot = new(*from.Snapshot)
	t.Name = h.Name
	for t.Version < version {
		var edits []storedEdit
		size, err := getSized(txn, versionKey(h.Table, t.Version, editsPart), &edits)
		if err != nil {
			return nil, err
		}
		t, _ = t.after(unpack(t.Definition, edits))
		t.replayBytes += replayCost(size)
	}
	var summary Summary
	err = get(txn, versionKey(h.Table, version, summaryPart), &summary)
	t.Time, t.Horizon, t.Changed, t.LastColumn = summary.Time(), h.Horizon, h.Changed, h.LastColumn
	return t, err
}
