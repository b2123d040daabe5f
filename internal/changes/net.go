package changes

import (
	"cmp"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"flightd/internal/snapshot"
)

// Kind says what a commit did to a row. The removals come first.
type Kind int

// The kinds.
const (
	Delete Kind = iota
	Preimage
	Postimage
	Insert
	kinds
)

// String returns the name that Delta Lake gives the kind.
func (k Kind) String() string {
	return [...]string{"delete", "update_preimage", "update_postimage", "insert"}[k]
}

// Net holds, for each kind, files whose live rows are a commit's changes of that kind, in order of id.
type Net [kinds][]*snapshot.File

// Rows counts the changes.
func (n Net) Rows() (rows int64) {
	for _, files := range n {
		for _, file := range files {
			rows += file.LiveRows()
		}
	}
	return rows
}

// Net returns how the commit's version differs from the one before, and reads no rows. A row that the commit adds
// and removes again, or the reverse, is left out.
func (c Commit) Net() (net Net) {
	if c.bringsBackValues() {
		net[Delete], net[Insert] = slices.Collect(c.Changes[0].Before.Files()), slices.Collect(c.After.Files())
		return net
	}
	lastRemoval := -1
	for i, change := range c.Changes {
		if change.ChangesRows() && len(change.Remove)+len(change.Delete) > 0 {
			lastRemoval = i
		}
	}
	removed, added := rowSets{}, rowSets{}
	for i, change := range c.Changes {
		// An OPTIMIZE does not record where it put each row. So if it moves rows that this commit added and may
		// still remove, it has to count as removing its old files and adding its new ones.
		if !change.ChangesRows() && (i > lastRemoval || !slices.ContainsFunc(change.Remove, added.has)) {
			continue
		}
		u := &update{}
		for _, id := range change.Remove {
			removed.add(added, change.split(change.Before.File(id), nil, u))
		}
		for id, rows := range change.Delete {
			removed.add(added, change.split(change.Before.File(id), rows, u))
		}
		for _, file := range change.Add {
			added.add(removed, change.split(file, nil, u))
		}
	}
	net[Delete], net[Preimage] = removed.files()
	net[Insert], net[Postimage] = added.files()
	return net
}

// bringsBackValues reports whether a restore gives rows that it keeps other values, as when a dropped column returns.
func (c Commit) bringsBackValues() bool {
	return slices.ContainsFunc(c.Changes, func(change Change) bool {
		if change.Operation != snapshot.Restore {
			return false
		}
		for _, field := range change.After.Schema.Fields() {
			if !change.Before.Schema.Holds(field) {
				return true
			}
		}
		return false
	})
}

// update stands for the updates of one edit. Nothing records which new row belongs to which old one. So if one
// image loses its partner, because the commit deletes a row that it updated or updates one that it inserted, all
// of them become plain deletes and inserts.
type update struct {
	unpaired bool
	// next is a later update that changed some of the same rows again, and so shares this one's fate.
	next *update
}

func (u *update) last() *update {
	if u.next == nil {
		return u
	}
	u.next = u.next.last()
	return u.next
}

// cancel notes that rows of a and rows of b have cancelled each other. nil stands for plain deletes or inserts.
func cancel(a, b *update) {
	if a == nil || b == nil {
		if u := cmp.Or(a, b); u != nil {
			u.last().unpaired = true
		}
	} else if a, b = a.last(), b.last(); a != b {
		a.next, b.unpaired = b, a.unpaired || b.unpaired
	}
}

// rowSet is some rows of a file that one edit removed or added. update is nil unless it updated them.
type rowSet struct {
	file   *snapshot.File
	rows   *roaring.Bitmap
	update *update
}

// split divides rows of a file, or for nil all its live rows, into those that the edit updated and the rest.
func (c Change) split(file *snapshot.File, rows *roaring.Bitmap, u *update) []rowSet {
	if rows == nil {
		rows = file.Live()
	}
	switch updated, listed := c.Updated[file.ID]; {
	case !listed:
		return []rowSet{{file, rows, nil}}
	case updated == nil:
		return []rowSet{{file, rows, u}}
	default:
		return []rowSet{{file, roaring.AndNot(rows, updated), nil}, {file, roaring.And(rows, updated), u}}
	}
}

// rowSets holds the rows that a commit has so far removed, or those that it has added. Bitmaps are shared with
// edits, so none is changed in place.
type rowSets map[snapshot.FileID][]rowSet

func (s rowSets) has(id snapshot.FileID) bool { return len(s[id]) > 0 }

// add adds rows. Those that are in opposite are taken out of it instead.
func (s rowSets) add(opposite rowSets, sets []rowSet) {
	for _, set := range sets {
		id := set.file.ID
		for i, other := range opposite[id] {
			if set.rows.Intersects(other.rows) {
				opposite[id][i].rows, set.rows = roaring.AndNot(other.rows, set.rows), roaring.AndNot(set.rows, other.rows)
				cancel(other.update, set.update)
			}
		}
		s[id] = append(s[id], set)
	}
}

// files returns the plain and the updated rows, as the live rows of files.
func (s rowSets) files() (plain, updated []*snapshot.File) {
	for _, id := range slices.Sorted(maps.Keys(s)) {
		plainRows, updatedRows := roaring.New(), roaring.New()
		for _, set := range s[id] {
			if set.update == nil || set.update.last().unpaired {
				plainRows.Or(set.rows)
			} else {
				updatedRows.Or(set.rows)
			}
		}
		plain, updated = appendRows(plain, s[id][0].file, plainRows), appendRows(updated, s[id][0].file, updatedRows)
	}
	return plain, updated
}

func appendRows(files []*snapshot.File, file *snapshot.File, rows *roaring.Bitmap) []*snapshot.File {
	if rows.IsEmpty() {
		return files
	}
	whole := *file
	whole.Deleted = nil
	return append(files, whole.Only(rows))
}
