package conform

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
)

const (
	// maxMessageBytes is gRPC's usual limit, less room for Flight's own fields.
	maxMessageBytes = 4<<20 - 4<<10
	// arrayFrameBytes covers an array's entries in a message's header, and its buffers' padding.
	arrayFrameBytes = 112
)

// Presenter gives the plain batches of one scan the types that the table declares. Present is
// for one goroutine.
type Presenter struct {
	schema  *arrow.Schema
	columns []*dresser
}

// NewPresenter presents some of a table's columns, in any order.
func NewPresenter(columns []snapshot.Column, table *snapshot.Schema) *Presenter {
	p, fields := &Presenter{}, make([]arrow.Field, len(columns))
	for i, column := range columns {
		fields[i] = column.Field
		p.columns = append(p.columns, newDresser(column.Field.Type, column.Categories))
	}
	metadata := scanMetadata(table.Metadata, columns)
	p.schema = arrow.NewSchema(fields, &metadata)
	return p
}

// Schema returns the schema of the batches.
func (p *Presenter) Schema() *arrow.Schema { return p.schema }

// Present returns b's rows as one batch, or as several where a dictionary or the size of a
// message needs it. Write them all, in order, even one that has no rows.
func (p *Presenter) Present(b vec.Batch) ([]arrow.RecordBatch, error) {
	if b.Rows > 1 && p.messageBytes(b) > maxMessageBytes {
		return p.presentHalves(b)
	}
	rec, err := p.dress(b)
	if errors.Is(err, errTooManyValues) && b.Rows > 1 {
		return p.presentHalves(b)
	}
	if err != nil {
		return nil, err
	}
	// The IPC writer does not send a dictionary that is approximately equal to the last, though
	// its values differ. An empty batch between the two, with empty dictionaries, makes it.
	records := []arrow.RecordBatch{rec}
	mistaken := false
	for _, column := range p.columns {
		mistaken = column.noteSent() || mistaken
	}
	if mistaken {
		records = slices.Insert(records, 0, p.blank())
	}
	return records, nil
}

func (p *Presenter) presentHalves(b vec.Batch) ([]arrow.RecordBatch, error) {
	first, err := p.Present(b.Slice(0, b.Rows/2))
	if err != nil {
		return nil, err
	}
	second, err := p.Present(b.Slice(b.Rows/2, b.Rows))
	return append(first, second...), err
}

// messageBytes bounds the size of the IPC message that holds b in its declared types.
func (p *Presenter) messageBytes(b vec.Batch) int64 {
	total := b.Bytes()
	for i, column := range p.columns {
		total += column.addedBytes(b.Columns[i].Data())
	}
	return total
}

func (p *Presenter) dress(b vec.Batch) (arrow.RecordBatch, error) {
	columns := slices.Clone(b.Columns)
	for i, column := range p.columns {
		d, err := column.dress(columns[i].Data())
		if err != nil {
			return nil, fault.Exhausted("column %q: %w", p.schema.Field(i).Name, err)
		}
		if d != columns[i].Data() {
			columns[i] = array.MakeFromData(d)
		}
	}
	return array.NewRecordBatch(p.schema, columns, int64(b.Rows)), nil
}

func (p *Presenter) blank() arrow.RecordBatch {
	columns := make([]arrow.Array, len(p.columns))
	for i, column := range p.columns {
		d, _ := newDresser(column.declared, nil).dress(vec.Nulls(vec.Plain(column.declared), 0).Data()) // No rows, no errors.
		columns[i] = array.MakeFromData(d)
	}
	return array.NewRecordBatch(p.schema, columns, 0)
}

// dresser gives plain arrays one declared type.
type dresser struct {
	declared arrow.DataType
	children []*dresser
	encoder  *encoder // for a dictionary
}

func newDresser(declared arrow.DataType, categories arrow.Array) *dresser {
	s := &dresser{declared: declared}
	if t, ok := declared.(*arrow.DictionaryType); ok {
		s.encoder = newEncoder(t, categories)
		return s
	}
	for _, field := range children(declared) {
		s.children = append(s.children, newDresser(field.Type, enumValues(field)))
	}
	return s
}

func (s *dresser) dress(d arrow.ArrayData) (arrow.ArrayData, error) {
	var buffers [][]byte
	switch s.declared.(type) {
	case *arrow.DictionaryType:
		return s.encoder.encode(d)
	case *arrow.StructType:
		return mapFields(d, s.declared, vec.Validity(d), func(i int, field arrow.ArrayData) (arrow.ArrayData, error) {
			return s.children[i].dress(field)
		})
	case arrow.ListLikeType:
		l := listsOf(d)
		var err error
		if l.items, err = s.children[0].dress(l.items); err != nil {
			return nil, err
		}
		return l.build(s.declared)
	case *arrow.LargeStringType, *arrow.LargeBinaryType:
		offsets, first := rebase[int64](vec.Offsets[int32](d))
		buffers = [][]byte{vec.Raw(offsets), vec.Buffer(d, 2)[first:][:offsets[d.Len()]]}
	case arrow.BinaryViewDataType:
		buffers = viewsOf(ownStrings(d))
	default:
		return d, nil
	}
	return vec.NewData(s.declared, d.Len(), vec.Validity(d).Aligned(d.Len()), buffers), nil
}

// addedBytes bounds what d gains by being dressed and sent.
func (s *dresser) addedBytes(d arrow.ArrayData) int64 {
	total, n := int64(arrayFrameBytes), int64(d.Len())
	switch s.declared.(type) {
	case *arrow.DictionaryType:
		total += n*int64(vec.Width(s.declared)) + n/8
	case *arrow.StructType:
		for i, child := range s.children {
			total += child.addedBytes(structField(d, i))
		}
	case arrow.ListLikeType:
		total += 4*n + s.children[0].addedBytes(listsOf(d).items)
	case *arrow.LargeStringType, *arrow.LargeBinaryType:
		total += 4 * n
	case arrow.BinaryViewDataType:
		total += 12 * n
	}
	return total
}

// noteSent records that the last result goes to the client, and reports whether any of its
// dictionaries could be mistaken for the one before.
func (s *dresser) noteSent() (mistakable bool) {
	if s.encoder != nil {
		return s.encoder.noteSent()
	}
	for _, child := range s.children {
		mistakable = child.noteSent() || mistakable
	}
	return mistakable
}
