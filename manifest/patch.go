package manifest

import (
	"reflect"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/snapshot"
	"flightd/internal/vec"
)

// minSharedBytes is the least that a metadata value must share with its old self to be spliced.
const minSharedBytes = 64

// storedEdit is an edit as a record holds it. If it has a Patch, its schema has only the columns
// that changed, and those have only their new categories and metadata.
type storedEdit struct {
	snapshot.Edit
	Patch *patch `cbor:"20,keyasint,omitempty"`
}

// patch says what an edit's schema copies from the previous schema, so that a small change to a large schema is
// stored small. Its maps are keyed by column id, and the id 0 stands for the schema itself.
type patch struct {
	Columns    []span             `cbor:"1,keyasint"`
	Categories map[int32][]span   `cbor:"2,keyasint,omitempty"`
	Metadata   map[int32][]splice `cbor:"3,keyasint,omitempty"`
}

// span is a range [From, To) of a list that holds the old items and then the new ones. With 100 old categories and
// one new, {0, 101} keeps them all and puts the new one last.
type span struct {
	_        struct{} `cbor:",toarray"`
	From, To int
}

// splice makes the metadata value at Index from the old value of the same key: its first Prefix bytes, then
// Middle, then its last Suffix bytes.
type splice struct {
	_                     struct{} `cbor:",toarray"`
	Index, Prefix, Suffix int
	Middle                string
}

// pack returns the stored form of the edits that follow a definition, which may be nil.
func pack(before *snapshot.Definition, edits []snapshot.Edit) []storedEdit {
	stored := make([]storedEdit, len(edits))
	for i, edit := range edits {
		if stored[i].Edit = edit; edit.Definition == nil {
			continue
		}
		if before != nil {
			changed := *edit.Definition
			changed.Schema, stored[i].Patch = diff(before.Schema, changed.Schema)
			stored[i].Definition = &changed
		}
		before = edit.Definition
	}
	return stored
}

// unpack reverses pack.
func unpack(before *snapshot.Definition, stored []storedEdit) []snapshot.Edit {
	edits := make([]snapshot.Edit, len(stored))
	for i, edit := range stored {
		if edit.Patch != nil {
			edit.Definition.Schema = edit.Patch.apply(before.Schema, edit.Definition.Schema)
		}
		if edits[i] = edit.Edit; edit.Definition != nil {
			before = edit.Definition
		}
	}
	return edits
}

func diff(old, next *snapshot.Schema) (*snapshot.Schema, *patch) {
	p := &patch{Categories: map[int32][]span{}, Metadata: map[int32][]splice{}}
	var changed []snapshot.Column
	for _, column := range next.Columns {
		at, known := old.Index(column.ID)
		if !known || column.Categories != old.Columns[at].Categories || !reflect.DeepEqual(column, old.Columns[at]) {
			if known {
				column.Field.Metadata = p.diffMetadata(column.ID, old.Columns[at].Field.Metadata, column.Field.Metadata)
				column.Categories = p.diffCategories(column.ID, old.Columns[at].Categories, column.Categories)
			}
			at, changed = len(old.Columns)+len(changed), append(changed, column)
		}
		p.Columns = extend(p.Columns, at)
	}
	return snapshot.NewSchema(changed, p.diffMetadata(0, old.Metadata, next.Metadata)), p
}

// extend adds one item to some spans.
func extend(spans []span, item int) []span {
	if last := len(spans) - 1; last >= 0 && spans[last].To == item {
		spans[last].To++
		return spans
	}
	return append(spans, span{From: item, To: item + 1})
}

func (p *patch) diffCategories(id int32, old, next arrow.Array) arrow.Array {
	if old == nil || next == nil || next.Len() == 0 || !arrow.TypeEqual(old.DataType(), next.DataType()) {
		return next
	}
	var spans []span
	added := []int32{}
	for row, at := range vec.Positions(old, next) {
		if at < 0 {
			at, added = int32(old.Len()+len(added)), append(added, int32(row))
		}
		spans = extend(spans, int(at))
	}
	p.Categories[id] = spans
	return vec.Take(next, added)
}

func (p *patch) diffMetadata(id int32, old, next arrow.Metadata) arrow.Metadata {
	values := slices.Clone(next.Values())
	for i, value := range values {
		was, _ := old.GetValue(next.Keys()[i])
		s, most := splice{Index: i}, min(len(was), len(value))
		for s.Prefix < most && was[s.Prefix] == value[s.Prefix] {
			s.Prefix++
		}
		for s.Prefix+s.Suffix < most && was[len(was)-1-s.Suffix] == value[len(value)-1-s.Suffix] {
			s.Suffix++
		}
		if s.Prefix+s.Suffix >= minSharedBytes {
			s.Middle, values[i] = value[s.Prefix:len(value)-s.Suffix], ""
			p.Metadata[id] = append(p.Metadata[id], s)
		}
	}
	return arrow.NewMetadata(next.Keys(), values)
}

// apply reverses diff.
func (p *patch) apply(old, changed *snapshot.Schema) *snapshot.Schema {
	all := slices.Clone(old.Columns)
	for _, column := range changed.Columns {
		if at, known := old.Index(column.ID); known {
			column.Field.Metadata = p.applyMetadata(column.ID, all[at].Field.Metadata, column.Field.Metadata)
			column.Categories = p.applyCategories(column.ID, all[at].Categories, column.Categories)
		}
		all = append(all, column)
	}
	var columns []snapshot.Column
	for _, s := range p.Columns {
		columns = append(columns, all[s.From:s.To]...)
	}
	return snapshot.NewSchema(columns, p.applyMetadata(0, old.Metadata, changed.Metadata))
}

func (p *patch) applyCategories(id int32, old, added arrow.Array) arrow.Array {
	if p.Categories[id] == nil {
		return added
	}
	all := vec.Concat([]arrow.Array{old, added})
	var parts []arrow.Array
	for _, s := range p.Categories[id] {
		parts = append(parts, array.MakeFromData(vec.SliceData(all.Data(), s.From, s.To)))
	}
	return vec.Concat(parts)
}

func (p *patch) applyMetadata(id int32, old, changed arrow.Metadata) arrow.Metadata {
	if p.Metadata[id] == nil {
		return changed
	}
	values := slices.Clone(changed.Values())
	for _, s := range p.Metadata[id] {
		was, _ := old.GetValue(changed.Keys()[s.Index])
		values[s.Index] = was[:s.Prefix] + s.Middle + was[len(was)-s.Suffix:]
	}
	return arrow.NewMetadata(changed.Keys(), values)
}
