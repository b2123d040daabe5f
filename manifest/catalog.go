package manifest

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/btree"

	"flightd/internal/snapshot"
)

// Catalog is every table at one moment. It is immutable.
type Catalog struct {
	tables snapshot.Map[string, *Table]
	// names holds each table's key in tables.
	names snapshot.Map[snapshot.TableID, string]
}

// Fold returns a table's name in lower case, as names are compared.
func Fold(name string) string { return strings.ToLower(name) }

// Table returns the table of this name, in any letter case, or nil.
func (c Catalog) Table(name string) *Table { return c.tables.Get(Fold(name)) }

// ByID returns a table under whatever name it has now, or nil if it is dropped.
func (c Catalog) ByID(id snapshot.TableID) *Table { return c.tables.Get(c.names.Get(id)) }

// Head returns the latest version of the table with this name and id, or nil if that table is
// dropped or renamed. A new table of the same name has another id.
func (c Catalog) Head(name string, id snapshot.TableID) *Table {
	if t := c.Table(name); t != nil && t.Table == id {
		return t
	}
	return nil
}

// Tables yields the tables in order of name.
func (c Catalog) Tables() iter.Seq[*Table] { return c.tables.Values() }

func (c Catalog) with(t *Table) Catalog {
	name := Fold(t.Name)
	c.tables = c.tables.With(func(tables *btree.Map[string, *Table]) { tables.Set(name, t) })
	if c.names.Get(t.Table) != name {
		c.names = c.names.With(func(names *btree.Map[snapshot.TableID, string]) { names.Set(t.Table, name) })
	}
	return c
}

func (c Catalog) without(t *Table) Catalog {
	c.tables = c.tables.With(func(tables *btree.Map[string, *Table]) { tables.Delete(Fold(t.Name)) })
	c.names = c.names.With(func(names *btree.Map[snapshot.TableID, string]) { names.Delete(t.Table) })
	return c
}

// Table is a snapshot with what the manifest knows of its past. It is immutable.
type Table struct {
	*snapshot.Snapshot
	// Horizon is the oldest version that can be read.
	Horizon int64
	// Changed is the last commit that an expected version must not be older than. See snapshot.Edit.ChangesTable.
	Changed CommitRef
	// LastColumn is the highest column id that any version used.
	LastColumn int32
	// Indexes serve every version. They are absent from a Table that is loaded as an old version.
	Indexes []*snapshot.Index

	obsolete snapshot.Map[snapshot.FileID, ObsoleteFile]
	// replayBytes is the cost of replaying the commits since the last checkpoint, whose size is checkpointBytes.
	replayBytes, checkpointBytes int64
}

// CommitRef names a commit, for the history and for conflict messages.
type CommitRef struct {
	Version   int64              `cbor:"1,keyasint"`
	Operation snapshot.Operation `cbor:"2,keyasint"`
}

// ObsoleteFile is a file that the commit of Version removed, so only earlier versions need it.
type ObsoleteFile struct {
	ID      snapshot.FileID `cbor:"1,keyasint"`
	Bytes   int64           `cbor:"2,keyasint"`
	Version int64           `cbor:"3,keyasint"`
}

// head is the stored record of a table's latest version. Each commit replaces it.
type head struct {
	Table      snapshot.TableID  `cbor:"1,keyasint"`
	Name       string            `cbor:"2,keyasint"`
	Version    int64             `cbor:"3,keyasint"`
	Horizon    int64             `cbor:"4,keyasint"`
	Changed    CommitRef         `cbor:"5,keyasint"`
	LastColumn int32             `cbor:"6,keyasint"`
	Indexes    []snapshot.FileID `cbor:"7,keyasint,omitempty"`
}

func (t *Table) head() head {
	return head{t.Table, t.Name, t.Version, t.Horizon, t.Changed, t.LastColumn, t.indexIDs()}
}

// Needs reports whether any readable version holds the file, or it is one of the table's indexes.
func (t *Table) Needs(id snapshot.FileID) bool {
	return t.File(id) != nil || t.obsolete.Get(id).ID == id || slices.ContainsFunc(t.Indexes, func(x *snapshot.Index) bool { return x.ID == id })
}

// ObsoleteBy returns the files that no version from horizon on holds.
func (t *Table) ObsoleteBy(horizon int64) (files []ObsoleteFile) {
	for file := range t.obsolete.Values() {
		if file.Version <= horizon {
			files = append(files, file)
		}
	}
	return files
}

// withHorizon returns the table with its horizon moved up.
func (t *Table) withHorizon(horizon int64) *Table {
	next := *t
	next.Horizon = horizon
	next.obsolete = t.obsolete.With(func(obsolete *btree.Map[snapshot.FileID, ObsoleteFile]) {
		for _, file := range t.ObsoleteBy(horizon) {
			obsolete.Delete(file.ID)
		}
	})
	return &next
}

// after returns the table's next version, and the summary of the edits that lead there.
func (t *Table) after(edits []snapshot.Edit) (*Table, Summary) {
	next := *t
	summary := Summary{CommitRef: CommitRef{t.Version + 1, edits[0].Operation}}
	changed := false
	next.obsolete = t.obsolete.With(func(obsolete *btree.Map[snapshot.FileID, ObsoleteFile]) {
		for _, edit := range edits {
			changed = changed || edit.ChangesTable(next.Snapshot)
			summary.count(next.Snapshot, edit)
			for _, id := range edit.Remove {
				obsolete.Set(id, ObsoleteFile{id, next.File(id).Bytes, summary.Version})
			}
			for _, file := range edit.Add {
				obsolete.Delete(file.ID) // A restore brings files back.
			}
			if edit.Definition != nil {
				for _, column := range edit.Definition.Schema.Columns {
					next.LastColumn = max(next.LastColumn, slices.Max(column.IDs()))
				}
			}
			next.Snapshot = next.Apply(edit)
		}
	})
	next.Version = summary.Version
	if changed {
		next.Changed = summary.CommitRef
	}
	return &next, summary
}

// Summary is a commit as the history shows it. It holds no row values.
type Summary struct {
	CommitRef    `cbor:"1,keyasint"`
	UnixMicros   int64  `cbor:"2,keyasint"`
	Note         string `cbor:"3,keyasint,omitempty"`
	RowsAdded    int64  `cbor:"4,keyasint,omitempty"`
	RowsRemoved  int64  `cbor:"5,keyasint,omitempty"`
	FilesAdded   int    `cbor:"6,keyasint,omitempty"`
	FilesRemoved int    `cbor:"7,keyasint,omitempty"`
}

// Time returns when the commit was made. It rises with the version.
func (s Summary) Time() time.Time { return time.UnixMicro(s.UnixMicros).UTC() }

func (s *Summary) count(before *snapshot.Snapshot, edit snapshot.Edit) {
	if edit.Operation != s.Operation {
		s.Operation = snapshot.Transaction
	}
	s.FilesAdded += len(edit.Add)
	s.FilesRemoved += len(edit.Remove)
	if !edit.ChangesRows() {
		return
	}
	for _, file := range edit.Add {
		s.RowsAdded += file.LiveRows()
	}
	for _, id := range edit.Remove {
		s.RowsRemoved += before.File(id).LiveRows()
	}
	for _, rows := range edit.Delete {
		s.RowsRemoved += int64(rows.GetCardinality())
	}
}
