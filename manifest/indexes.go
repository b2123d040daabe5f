package manifest

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/dgraph-io/badger/v4"

	"flightd/internal/snapshot"
)

// ErrForgotten refuses an index of a table that is dropped, or of a file that no version holds any more.
var ErrForgotten = errors.New("the indexed files are no longer in the table")

// Indexes belong to no version. Their records lie above every version of their table, so a vacuum leaves them, and
// whatever copies or erases the table includes them.
func indexPrefix(table snapshot.TableID) []byte { return versionKey(table, math.MaxInt64, "index/") }

func indexKey(table snapshot.TableID, id snapshot.FileID) []byte {
	return fmt.Appendf(indexPrefix(table), "%016x", id)
}

func (t *Table) indexIDs() (ids []snapshot.FileID) {
	for _, x := range t.Indexes {
		ids = append(ids, x.ID)
	}
	return ids
}

// NeedsFilesOf reports whether each data file that an index covers is in a readable version. If not, the index has hashes
// of values that must be erased.
func (t *Table) NeedsFilesOf(x *snapshot.Index) bool {
	return !slices.ContainsFunc(x.Files, func(f snapshot.IndexedFile) bool { return !t.Needs(f.ID) })
}

// SwapIndexes durably gives a table one more index file, unless that is nil, in place of some others. It makes no
// version, so no transaction notices. Calls for one table must not overlap.
// INVARIANT: the new file and its folder are synced.
func (m *Manifest) SwapIndexes(table snapshot.TableID, add *snapshot.Index, remove []*snapshot.Index) error {
	var next Table
	if err := m.submit(func(b *batch) (*batch, error) {
		now := b.catalog.ByID(table)
		if now == nil || add != nil && !now.NeedsFilesOf(add) {
			return nil, ErrForgotten
		}
		next = *now
		next.Indexes = slices.DeleteFunc(slices.Clone(now.Indexes), func(x *snapshot.Index) bool {
			return slices.ContainsFunc(remove, func(old *snapshot.Index) bool { return old.ID == x.ID })
		})
		part := &batch{swaps: []swap{{now, &next}}}
		if add != nil {
			next.Indexes = append(next.Indexes, add)
			if _, err := part.addRecord(indexKey(table, add.ID), add); err != nil {
				return nil, err
			}
		}
		part.catalog = b.catalog.with(&next)
		return part, nil
	}); err != nil || len(remove) == 0 {
		return err
	}
	// What a failure or a crash leaves here is never read, and goes at the next call.
	var unused []mutation
	_ = m.view(func(txn *badger.Txn) error {
		prefix, kept := indexPrefix(table), next.indexIDs()
		for item := range items(txn, prefix, nil) {
			if !slices.Contains(kept, snapshot.FileID(numberAfter(prefix, item.Key()))) {
				unused = append(unused, mutation{Key: item.KeyCopy(nil), Kind: deleteKey})
			}
		}
		return nil
	})
	_ = m.store(unused...)
	return nil
}

// loadIndexes reads the indexes that a stored head names.
func loadIndexes(txn *badger.Txn, h head) (indexes []*snapshot.Index, err error) {
	for _, id := range h.Indexes {
		x := new(snapshot.Index)
		if err := get(txn, indexKey(h.Table, id), x); err != nil {
			return nil, err
		}
		indexes = append(indexes, x)
	}
	return indexes, nil
}

// Indexes returns the index files of a table, or none if it is dropped.
func (m *Manifest) Indexes(table snapshot.TableID) []*snapshot.Index {
	if t := m.Catalog().ByID(table); t != nil {
		return t.Indexes
	}
	return nil
}
