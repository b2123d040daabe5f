package query

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/expr"
	"flightd/internal/predicate"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
)

// Source is rows that a SELECT can read: a table, or the result of grouping, sorting or a limit.
type Source interface {
	Schema() *snapshot.Schema
	// Open plans a read, and reads nothing. It is called at most once.
	Open(Read) (Rows, error)
}

// Read is what a SELECT needs of a source.
type Read struct {
	Fields []column.Field
	// Where and Limit are nil for all rows.
	Where *expr.Unbound
	Limit *int64
}

// Rows is a planned read.
type Rows struct {
	// Count is the number of rows, or -1 if only reading can tell.
	Count int64
	// Each passes the rows to emit, in order and one batch at a time. It is called at most once.
	Each func(ctx context.Context, emit func(vec.Batch) error) error
}

// step is a source that cannot filter. Its open may use the limit to do less, but need not keep to it.
type step struct {
	schema *snapshot.Schema
	open   func(fields []column.Field, limit *int64) (Rows, error)
}

func (s step) Schema() *snapshot.Schema { return s.schema }

func (s step) Open(r Read) (Rows, error) {
	filter, err := r.Where.Filter(s.schema.Fields())
	if err != nil {
		return Rows{}, err
	} else if filter == nil {
		rows, err := s.open(r.Fields, r.Limit)
		return rows.Slice(0, r.Limit), err
	}
	var reads fieldSet
	wanted, tested := reads.add(r.Fields), reads.add(filter.Fields())
	rows, err := s.open(reads.fields, nil)
	if c := filter.Condition(); c.Op == predicate.Or && len(c.Terms) == 0 { // Tools ask for a schema by WHERE 1 = 0.
		return rows.Slice(0, new(int64)), err
	}
	return Rows{-1, func(ctx context.Context, emit func(vec.Batch) error) error {
		return rows.Each(ctx, func(b vec.Batch) error {
			matches, err := filter.Select(vec.ColumnsOf(pick(b, tested)), nil)
			if err != nil {
				return err
			}
			return emit(pick(b, wanted).Take(matches))
		})
	}}.Slice(0, r.Limit), err
}

// Whole returns the source for rows that always come with all their columns, in plain types.
func Whole(schema *snapshot.Schema, open func() (Rows, error)) Source {
	return step{schema, func(fields []column.Field, _ *int64) (Rows, error) {
		positions := make([]int, len(fields))
		for i, field := range fields {
			positions[i], _ = schema.Index(field.ID)
		}
		rows, err := open()
		return Rows{rows.Count, func(ctx context.Context, emit func(vec.Batch) error) error {
			return rows.Each(ctx, func(b vec.Batch) error { return emit(pick(b, positions)) })
		}}, err
	}}
}

// InMemory returns the source for a batch of plain columns.
func InMemory(fields []arrow.Field, b vec.Batch) Source {
	columns := make([]snapshot.Column, len(fields))
	for i, field := range fields {
		columns[i] = snapshot.Column{ID: int32(i + 1), Field: field}
	}
	return Whole(snapshot.NewSchema(columns, arrow.Metadata{}), func() (Rows, error) {
		return Rows{int64(b.Rows), func(_ context.Context, emit func(vec.Batch) error) error { return emit(b) }}, nil
	})
}

var oneRow = InMemory(nil, vec.Batch{Rows: 1})

// limit returns the relation's rows after the first offset, and at most limit of them.
func (p *Planner) limit(r relation, offset int64, limit *int64) relation {
	return relation{outputs: r.outputs, source: step{r.source.Schema(), func(fields []column.Field, outer *int64) (Rows, error) {
		count := limit
		if count == nil || outer != nil && *outer < *count {
			count = outer
		}
		var end *int64
		if count != nil && *count <= math.MaxInt64-offset {
			end = new(offset + *count)
		}
		rows, err := p.open(r, fields, end)
		return rows.Slice(offset, count), err
	}}}
}

// Slice returns the rows after the first offset, and at most limit of them.
func (r Rows) Slice(offset int64, limit *int64) Rows {
	if offset == 0 && limit == nil {
		return r
	} else if limit == nil {
		limit = new(int64(math.MaxInt64))
	}
	count := r.Count
	if count >= 0 || *limit == 0 {
		count = min(max(count-offset, 0), *limit)
	}
	return Rows{count, func(ctx context.Context, emit func(vec.Batch) error) error {
		if *limit == 0 {
			return nil
		}
		enough, left := errors.New("the limit is reached"), *limit
		err := r.Each(ctx, func(b vec.Batch) error {
			from := min(offset, int64(b.Rows))
			to := from + min(left, int64(b.Rows)-from)
			offset, left = offset-from, left-(to-from)
			if err := emit(b.Slice(int(from), int(to))); err != nil || left > 0 {
				return err
			}
			return enough
		})
		if errors.Is(err, enough) {
			return nil
		}
		return err
	}}
}

// fieldSet collects the distinct columns that several expressions read.
type fieldSet struct {
	fields    []column.Field
	positions map[int32]int
}

// add returns the position of each field in the set.
func (s *fieldSet) add(fields []column.Field) []int {
	if s.positions == nil {
		s.positions = map[int32]int{}
	}
	positions := make([]int, len(fields))
	for i, field := range fields {
		at, known := s.positions[field.ID]
		if !known {
			at, s.positions[field.ID], s.fields = len(s.fields), len(s.fields), append(s.fields, field)
		}
		positions[i], s.fields[at].Ranked = at, s.fields[at].Ranked || field.Ranked
	}
	return positions
}

func pick(b vec.Batch, positions []int) vec.Batch {
	return vec.Batch{Rows: b.Rows, Columns: at(b.Columns, positions)}
}

// at returns the items at some positions.
func at[T any](items []T, positions []int) []T {
	picked := slices.Grow([]T(nil), len(positions))
	for _, i := range positions {
		picked = append(picked, items[i])
	}
	return picked
}
