package sql

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/column"
	"flightd/internal/conform/present"
	"flightd/internal/expr/syntax"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
)

const (
	// maxOutputs bounds a select list, which * can make far longer than its text.
	maxOutputs = 1 << 16
	// maxAddedBytes bounds what constants and repeated columns add to a scan's batch.
	maxAddedBytes = 512 << 10
)

// projection is a select list, bound to a table.
type projection struct {
	source  source
	outputs []output
	// reads names the distinct columns that the scan must give, and readAt finds them there.
	reads  []string
	readAt map[string]int
	counts bool
	limit  *int64
}

// output is one column of a result: a constant, a count, or else a column of the scan.
type output struct {
	name     string
	constant arrow.Array // of one row
	count    bool
	read     int
}

func (c *call) project(s source, items []item, targets []target) (*projection, error) {
	p := &projection{source: s, reads: []string{}, readAt: map[string]int{}}
	for _, it := range items {
		var destination column.Field
		if len(p.outputs) < len(targets) {
			destination = targets[len(p.outputs)].Field
		}
		if err := p.add(c, it, destination); err != nil {
			return nil, err
		}
		if p.counts && len(p.reads) > 0 {
			return nil, c.errorAt(it.offset, needsEngine("grouping"))
		}
		if len(p.outputs) > maxOutputs {
			return nil, fault.Exhausted("a SELECT may have %d columns", maxOutputs)
		}
	}
	return p, nil
}

func (p *projection) add(c *call, it item, destination column.Field) error {
	s, label := p.source, cmp.Or(it.alias, it.text)
	switch {
	case it.star:
		if s.qualifiers(append(it.qualifier, syntax.Identifier{})) != len(it.qualifier) {
			return c.errorAt(it.offset, fault.Unknown("table", it.qualifier[0].Text, []string{cmp.Or(s.alias, s.text)}))
		}
		for _, column := range s.Schema.Names() {
			p.read(column, column)
		}
	case it.count:
		p.outputs, p.counts = append(p.outputs, output{name: label, count: true}), true
	case it.value.Kind == syntax.Name && s.tableRef != nil:
		column, err := s.find(it.value.Node)
		if err == nil && len(column.Path) > 0 {
			err = needsEngine("the fields of structs")
		}
		if err != nil {
			return c.errorAt(it.offset, err)
		}
		p.read(column.Name, cmp.Or(it.alias, column.Name))
	case namesColumn(it.value.Node) && s.tableRef != nil:
		return c.errorAt(it.offset, needsEngine("computed columns and aggregates"))
	default:
		one, err := c.evaluate(it.value, destination)
		p.outputs = append(p.outputs, output{name: label, constant: one})
		return err
	}
	return nil
}

func namesColumn(n *syntax.Node) bool { return n.Count(syntax.Name) > 0 }

func (p *projection) read(column, label string) {
	at, known := p.readAt[column]
	if !known {
		at, p.readAt[column] = len(p.reads), len(p.reads)
		p.reads = append(p.reads, column)
	}
	p.outputs = append(p.outputs, output{name: label, read: at})
}

// describe returns the schema that the result will have.
func (p *projection) describe() *arrow.Schema {
	if len(p.reads) == 0 {
		return p.schema(nil)
	}
	columns := make([]snapshot.Column, len(p.reads))
	for _, column := range p.source.Schema.Columns {
		if at, isRead := p.readAt[column.Field.Name]; isRead {
			columns[at] = column
		}
	}
	return p.schema(present.New(columns, p.source.Schema).Schema())
}

// schema returns scanned itself where the result is just the scan.
func (p *projection) schema(scanned *arrow.Schema) *arrow.Schema {
	fields, same := make([]arrow.Field, len(p.outputs)), len(p.outputs) == len(p.reads)
	for i, o := range p.outputs {
		switch {
		case o.count:
			fields[i].Type = arrow.PrimitiveTypes.Int64
		case o.constant != nil:
			fields[i] = arrow.Field{Type: o.constant.DataType(), Nullable: true}
		default:
			fields[i] = scanned.Field(o.read)
		}
		fields[i].Name, same = o.name, same && fields[i].Name == o.name
	}
	if same {
		return scanned
	}
	return arrow.NewSchema(fields, nil)
}

// apply turns the scan's rows into the result's. It copies no column.
func (p *projection) apply(scanned vec.Stream) vec.Stream {
	schema := p.schema(scanned.Schema)
	if schema == scanned.Schema {
		return scanned
	}
	return vec.Stream{Schema: schema, Each: func(yield func(arrow.RecordBatch) error) error {
		return scanned.Each(func(batch arrow.RecordBatch) error {
			rows := batch.NumRows()
			parts := max(1, min(rows, 1+p.addedBytes(batch)/maxAddedBytes))
			for i := range parts {
				part := batch.NewSlice(rows*i/parts, rows*(i+1)/parts)
				if err := yield(p.batch(schema, part.Columns(), int(part.NumRows()), 0)); err != nil {
					return err
				}
			}
			return nil
		})
	}}
}

func (p *projection) addedBytes(batch arrow.RecordBatch) (bytes int64) {
	seen := make([]bool, len(p.reads))
	for _, o := range p.outputs {
		if o.constant != nil {
			bytes += vec.Bytes(o.constant) * batch.NumRows()
			continue
		}
		if seen[o.read] {
			bytes += int64(batch.Column(o.read).Data().SizeInBytes())
		}
		seen[o.read] = true
	}
	return bytes
}

// single returns a result of one row, or of none under LIMIT 0, and says which.
func (p *projection) single(count func() (int64, error)) (vec.Stream, int64) {
	schema, rows := p.schema(nil), min(1, *cmp.Or(p.limit, new(int64(1))))
	return vec.Stream{Schema: schema, Each: func(yield func(arrow.RecordBatch) error) error {
		n, err := count()
		if err != nil {
			return err
		}
		return yield(p.batch(schema, nil, int(rows), n))
	}}, rows
}

func (p *projection) batch(schema *arrow.Schema, scanned []arrow.Array, rows int, count int64) arrow.RecordBatch {
	columns := make([]arrow.Array, len(p.outputs))
	for i, o := range p.outputs {
		switch {
		case o.count:
			columns[i] = vec.NewFixed(arrow.PrimitiveTypes.Int64, nil, slices.Repeat([]int64{count}, rows))
		case o.constant != nil:
			columns[i] = vec.Take(o.constant, make([]int32, rows))
		default:
			columns[i] = scanned[o.read]
		}
	}
	return array.NewRecordBatch(schema, columns, int64(rows))
}
