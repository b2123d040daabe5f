package snapshot

import (
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/tidwall/btree"
)

// Operation names what an edit does, as the history shows it.
type Operation string

// The operations.
const (
	Create    Operation = "create"
	Replace   Operation = "replace"
	Alter     Operation = "alter"
	Rename    Operation = "rename"
	Drop      Operation = "drop"
	Append    Operation = "append"
	Overwrite Operation = "overwrite"
	Truncate  Operation = "truncate"
	Delete    Operation = "delete"
	Update    Operation = "update"
	Upsert    Operation = "upsert"
	Merge     Operation = "merge"
	Optimize  Operation = "optimize"
	Restore   Operation = "restore"
	// Transaction labels a commit whose edits differ in their operation.
	Transaction Operation = "transaction"
)

// RemovesRows reports whether the operation removes or replaces rows, if it finds any.
func (o Operation) RemovesRows() bool {
	return slices.Contains([]Operation{Replace, Overwrite, Truncate, Delete, Update, Upsert, Merge, Restore}, o)
}

// Edit is one change to a table. Its parts take effect in the order of the fields.
type Edit struct {
	// Operation is Optimize only for an edit that leaves the same rows in the table.
	Operation Operation `cbor:"1,keyasint"`
	// Definition is nil where it stays the same.
	Definition *Definition `cbor:"2,keyasint,omitempty"`
	Remove     []FileID    `cbor:"3,keyasint,omitempty"`
	// Delete holds newly deleted rows of files that stay.
	Delete map[FileID]*roaring.Bitmap `cbor:"4,keyasint,omitempty"`
	// INVARIANT: by the time the edit is committed, these files and their folder are synced.
	Add []*File `cbor:"5,keyasint,omitempty"`
	// Background is set for an Optimize that no user asked for, and for a Delete of expired rows.
	Background bool `cbor:"6,keyasint,omitempty"`
	// Updated tells updates from plain deletes and inserts, for the change feed. For a file in Remove or Delete it
	// holds the positions of the old rows that were updated, and for a file in Add those of their new copies. A nil
	// bitmap stands for all the rows that the edit removes from that file or adds with it.
	//
	// So a merge lists each file that it updated rows of, with those rows but not the ones that it only deleted. It
	// lists each file of updated copies with nil, and leaves out the files of inserted rows.
	// INVARIANT: it marks as many old rows as new ones. It is empty in edits of formats 1 and 2.
	Updated map[FileID]*roaring.Bitmap `cbor:"7,keyasint,omitempty"`
}

// AsUpdate returns the edit with all of its rows marked as Updated.
func (e Edit) AsUpdate() Edit {
	e.Updated = map[FileID]*roaring.Bitmap{}
	for _, id := range e.Remove {
		e.Updated[id] = nil
	}
	for id := range e.Delete {
		e.Updated[id] = nil
	}
	for _, file := range e.Add {
		e.Updated[file.ID] = nil
	}
	return e
}

// Apply returns the snapshot after the edits, with its version and time unchanged.
// Every file that an edit removes or deletes from must be there.
func (s *Snapshot) Apply(edits ...Edit) *Snapshot {
	next := *s
	next.blocks = s.blocks.With(func(blocks *btree.Map[FileID, *fileBlock]) {
		files := blockEditor{blocks, map[*fileBlock]bool{}}
		put := func(f *File) {
			files.swap(f.ID, f)
			next.Totals.Count(f, 1)
		}
		take := func(id FileID) *File {
			f := files.swap(id, nil)
			next.Totals.Count(f, -1)
			return f
		}
		for _, edit := range edits {
			if edit.Definition != nil {
				next.Definition = edit.Definition
			}
			for _, id := range edit.Remove {
				take(id)
			}
			for id, rows := range edit.Delete {
				put(take(id).Without(rows))
			}
			for _, f := range edit.Add {
				put(f)
			}
		}
	})
	return &next
}

// ChangesRows reports whether the edit adds rows to the table or takes any away.
func (e Edit) ChangesRows() bool {
	return e.Operation != Optimize && len(e.Remove)+len(e.Delete)+len(e.Add) > 0
}

// ChangesColumns reports whether the edit gives the table before it other columns.
func (e Edit) ChangesColumns(before *Snapshot) bool {
	return e.Definition != nil && (!before.Exists() || !e.Definition.Schema.SameColumns(before.Schema))
}

// Expires reports whether the edit deletes rows for the property expire_where.
func (e Edit) Expires() bool { return e.Background && e.Operation == Delete }

// ChangesTable reports whether a user changed the rows, the columns or the name of the table before the edit.
func (e Edit) ChangesTable(before *Snapshot) bool {
	return e.ChangesRows() && !e.Background || e.ChangesColumns(before) || e.Operation == Rename
}
