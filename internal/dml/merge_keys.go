package dml

import (
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/dml/clause"
	"flightd/internal/expr/syntax"
	"flightd/internal/fault"
	"flightd/internal/join"
	"flightd/internal/predicate"
	"flightd/internal/snapshot"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// key is one column of a merge's key.
type key struct {
	clause.Equality
	// convert makes the source's values comparable with the table's. It takes the rows' numbers, for errors.
	convert func(values, numbers arrow.Array) (arrow.Array, error)
}

// equalities returns the columns of the key, and binds the rest of SQL's ON.
func (m *merge) equalities() (keys []clause.Equality, err error) {
	if m.Match.inSQL() {
		keys, test, err := m.scope.SplitOn(m.Match.On)
		if err == nil {
			m.where, err = m.bindCondition(test, clause.Matched)
		}
		return keys, err
	}
	for _, name := range m.Match.Keys {
		k := clause.Equality{NullsMatch: m.Match.NullKeysMatch}
		if k.Table, err = (column.Path{name}).Find(m.table.Schema.Fields()); err != nil {
			return nil, err
		}
		if k.Source, err = (column.Path{name}).Find(m.source.schema.Fields()); err != nil {
			return nil, fault.Invalid("the source lacks a column of the key: %w", err)
		}
		if slices.ContainsFunc(keys, func(other clause.Equality) bool { return other.Table.Leaf == k.Table.Leaf }) {
			return nil, fault.Invalid("column %q is named twice", name)
		}
		keys = append(keys, k)
	}
	return keys, nil
}

func (m *merge) bindKeys() error {
	equalities, err := m.equalities()
	if err != nil {
		return err
	}
	m.join = &join.Join{BlockBytes: min(m.txn.Memory.Total()/blockShare, maxBlockBytes), Dir: m.txn.Dir}
	for _, e := range equalities {
		k, to := key{Equality: e}, e.Table.Type
		if !value.Orderable(to) {
			return fault.Invalid("column %q has type %s, which cannot be part of a key", e.Table.Name, to)
		}
		if k.convert, err = m.keyConverter(e); err != nil {
			return err
		}
		root := m.scope.Fields[m.scope.Position(e.Table.Leaf.Column)]
		m.keys, m.join.Keys = append(m.keys, k), append(m.join.Keys, predicate.Key{Column: e.Table, NullsMatch: e.NullsMatch})
		m.named, m.tested[root.ID] = append(m.named, root), true
	}
	m.keyed = m.txn.Scanner.Matcher(nil)
	m.keyed.Load = m.loadKeys
	return m.bindRepeats()
}

func (m *merge) keyConverter(e clause.Equality) (func(values, numbers arrow.Array) (arrow.Array, error), error) {
	from, to := e.Source.Type, e.Table.Type
	switch {
	case arrow.TypeEqual(from, to) || arrow.IsInteger(from.ID()) && arrow.IsInteger(to.ID()):
		// An integer that the table's type cannot hold is no error here. It just matches no row.
		return func(values, _ arrow.Array) (arrow.Array, error) { return values, nil }, nil
	case m.Match.inSQL() && (from.ID() == arrow.STRING || from.ID() == arrow.DECIMAL128 && vec.IsFloat(to)):
		// These are the types of SQL's literals, which a comparison casts.
		name := m.Match.Text
		name.Tree = &syntax.Node{Kind: syntax.Name, Offset: m.Match.On.Offset, Path: []syntax.Identifier{{Text: "key"}}}
		cast, err := name.Assignment([]column.Field{{Name: "key", Type: from}}, column.Field{Type: to})
		return func(values, _ arrow.Array) (arrow.Array, error) {
			return cast.Eval(vec.Batch{Rows: values.Len(), Columns: []arrow.Array{values}})
		}, err
	}
	c, err := m.newCopier(0, from, snapshot.Column{ID: e.Table.Leaf.Column, Field: arrow.Field{Name: e.Source.Name, Type: to, Nullable: true}}, nil)
	return c.convert, err
}

// bindRepeats decides what becomes of the source's rows that share a key.
func (m *merge) bindRepeats() error {
	if m.Match.LatestBy == "" {
		advice := `send each key once, or set "latest_by" to the column whose greatest value wins`
		if m.Match.inSQL() {
			advice = "keep one row for each key, as with GROUP BY"
		}
		m.join.Repeated = func(b vec.Batch, earlier, later int) (bool, error) {
			return false, fault.Invalid("row %d repeats the key of row %d (%s); %s", numberOf(b, later), numberOf(b, earlier), m.describeKey(b, later), advice)
		}
		return nil
	}
	at, err := m.source.schema.Find(m.Match.LatestBy)
	if err != nil {
		return fault.Invalid(`"latest_by" names no column of the source: %w`, err)
	}
	field := m.source.schema.Fields()[at]
	if !value.Orderable(field.Type) && field.Type.ID() != arrow.NULL {
		return fault.Invalid(`"latest_by" needs a column with an order, and %q has type %s`, field.Name, field.Type)
	}
	var ranks vec.ValueSet
	if categories := field.Order.At(nil); categories != nil {
		ranks = vec.NewValueSet(categories)
	}
	m.join.Repeated = func(b vec.Batch, earlier, later int) (bool, error) {
		a := b.Columns[len(m.keys)+at]
		if ranks != nil {
			ids, _ := ranks.Find(vec.Take(a, []int32{int32(earlier), int32(later)}).Data())
			return ids[1] >= ids[0], nil
		}
		return value.Compare(value.View(a, later), value.View(a, earlier)) >= 0, nil
	}
	return nil
}

// numberOf returns the last column of a row that the join has, which numbers the rows of that side.
func numberOf(b vec.Batch, row int) int64 {
	return vec.Values[int64](b.Columns[len(b.Columns)-1].Data())[row]
}

func (m *merge) describeKey(b vec.Batch, row int) string {
	parts := make([]string, len(m.keys))
	for i, k := range m.keys {
		parts[i] = k.Source.Name + " = " + value.View(b.Columns[i], row).Describe(b.Columns[i].DataType())
	}
	return strings.Join(parts, ", ")
}

// sourceRows returns the source as the join takes it: the key, the source's columns, and each row's number.
func (m *merge) sourceRows() join.Source {
	// The key is counted again, as if it had no wider values than these.
	const numberBytes, keyBytes = 8, 16
	bytes := m.source.Bytes + m.source.Rows*int64(numberBytes+keyBytes*len(m.keys))
	return join.Source{Rows: m.source.Rows, Bytes: bytes, Each: func(yield func(vec.Batch) error) error {
		var next int64
		return m.source.Each(func(b vec.Batch) (err error) {
			numbers := make([]int64, b.Rows)
			for i := range numbers {
				numbers[i], next = next, next+1
			}
			numbered, keys := vec.NewFixed(arrow.PrimitiveTypes.Int64, nil, numbers), make([]arrow.Array, len(m.keys))
			for i, k := range m.keys {
				at, _ := m.source.schema.Index(k.Source.Leaf.Column)
				if keys[i], err = k.convert(vec.Child(b.Columns[at], k.Source.Path), numbered); err != nil {
					return err
				}
			}
			return yield(vec.Batch{Rows: b.Rows, Columns: slices.Concat(keys, b.Columns, []arrow.Array{numbered})})
		})
	}}
}

// loadKeys reserves the memory of the join, and makes the filter for the source's keys. The transaction
// takes both back whenever it may become idle.
func (m *merge) loadKeys(ctx context.Context) error {
	if m.keyed.Filter != nil {
		return nil
	}
	rows := m.sourceRows()
	bytes := m.join.MemoryBytes(rows) + predicate.KeySetBytes(len(m.keys), rows.Rows, m.join.BlockBytes)
	if err := m.txn.Reserve(ctx, min(bytes, m.txn.Memory.Total()/4), func() { m.keyed.Filter = nil }); err != nil {
		return err
	}
	keys := predicate.NewKeySet(len(m.keys), rows.Rows, m.join.BlockBytes)
	if err := rows.Each(func(b vec.Batch) error {
		keys.Add(b.Columns[:len(m.keys)])
		if err := m.checkNullKeys(b); err != nil {
			return err
		}
		return ctx.Err()
	}); err != nil {
		return err
	}
	m.keyed.Filter = keys.Filter(m.table.Schema.Fields(), m.join.Keys, m.where)
	return nil
}

// checkNullKeys refuses the rows that an upsert would add again each time that it is sent.
func (m *merge) checkNullKeys(b vec.Batch) error {
	if m.Mode != Upsert {
		return nil
	}
	if row := slices.Index(m.join.NullKeys(b), true); row >= 0 {
		return fault.Invalid(`row %d has a null in its key (%s); send every column of the key, or set "null_keys_match"`, numberOf(b, row), m.describeKey(b, row))
	}
	return nil
}
