package evolve

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
)

// Written is a column in the files of an upload that is not yet committed.
type Written struct {
	snapshot.Column
	// Base is the column as the upload found it, or zero if it added it.
	Base snapshot.Column
	// Sent is the type that the upload sent, which may lack some fields. It is nil if the values were copied from the table.
	Sent arrow.DataType
}

// Rebase is Merge for a column whose struct fields the upload or others may have changed. It
// reports false if the files do not suit the column as it is now.
func (w Written) Rebase(current snapshot.Column) (merged snapshot.Column, ok bool) {
	written := w.Column
	if current.Lineage != nil || w.Lineage != nil {
		grown, aligned, ok := align(treeOf(current), treeOf(w.Column), treeOf(w.Base), w.Sent)
		if !ok {
			return current, false
		}
		var err error
		if current, err = grown.into(current); err != nil {
			return current, false
		}
		written.Field = aligned.Field
	}
	merged, _, err := Merge(current, written)
	return merged, err == nil
}

// align returns current with the fields that the upload added, and written with just those fields, under their present names.
func align(current, written, base tree, sent arrow.DataType) (grown, aligned tree, ok bool) {
	if written.Name = current.Name; current.Lineage == nil && written.Lineage == nil || current.Type.ID() != written.Type.ID() {
		return current, written, written.Lineage == nil
	}
	fields, known := current.children(), base.children()
	others, filled := slices.Clone(fields), make([]bool, len(fields))
	types, _ := written.match(sent)
	for i, child := range written.children() {
		var old tree
		if was := counterpart(known, child); was >= 0 {
			old = known[was]
		}
		switch at := counterpart(fields, child); {
		case at >= 0:
			// The physical names differ if two uploads gave a null type different structs.
			if current.hasFields() && fields[at].Physical != child.Physical {
				return current, written, false
			}
			if fields[at], others[at], ok = align(fields[at], child, old, types[i]); !ok {
				return current, written, false
			}
			filled[at] = true
		case old.Type == nil && child.Number < 0 && !slices.ContainsFunc(fields, child.clashes):
			fields, others = append(fields, child), append(others, child)
		// A field that was dropped does no harm, unless the upload sent it, or copied values that may belong to its successor.
		case old.Type == nil || types[i] != nil || sent == nil && hasName(fields, child.Name):
			return current, written, false
		}
	}
	for at, filled := range filled {
		if !filled && !fields[at].Nullable {
			return current, written, false
		}
	}
	return current.withChildren(fields), written.withChildren(others), true
}

func (t tree) clashes(other tree) bool {
	return strings.EqualFold(t.Name, other.Name) || strings.EqualFold(t.Physical, other.Physical)
}

// Resent returns the column as the upload would send it again, now that the table has current: with the fields that
// it sent, under their present names. It returns a conflict if one of those has no place.
func (w Written) Resent(current snapshot.Column) (snapshot.Column, error) {
	t, err := resent(treeOf(current), treeOf(w.Column), treeOf(w.Base), w.Sent)
	w.Field, w.Lineage = t.Field, t.Lineage
	if err != nil {
		err = fault.Conflict("in column %q, %w; run it again", current.Field.Name, err)
	}
	return w.Column, err
}

func resent(current, written, base tree, sent arrow.DataType) (_ tree, err error) {
	if written.Name = current.Name; current.Lineage == nil && written.Lineage == nil || current.Type.ID() != written.Type.ID() {
		return written, nil
	}
	fields, known := current.children(), base.children()
	types, _ := written.match(sent)
	var kept []tree
	for i, child := range written.children() {
		at, was := counterpart(fields, child), counterpart(known, child)
		switch {
		case sent == nil && at < 0 && hasName(fields, child.Name):
			return written, fault.Invalid("field %q was replaced while its values were being copied", child.Name)
		case types[i] == nil && (sent != nil && written.hasFields() || at < 0):
			continue
		case at >= 0 && was >= 0:
			if child, err = resent(fields[at], child, known[was], types[i]); err != nil {
				return written, err
			}
		case was >= 0 && !hasName(fields, child.Name):
			return written, fault.Invalid("field %q was dropped during the upload", child.Name)
		}
		if slices.Contains(namesOf(kept), child.Name) {
			return written, fault.Invalid("another field took the name %q during the upload", child.Name)
		}
		kept = append(kept, child)
	}
	return written.withChildren(kept), nil
}
