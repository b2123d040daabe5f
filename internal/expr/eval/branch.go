package eval

import (
	"cmp"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/vector"
	"flightd/internal/predicate"
	"flightd/internal/vec"
)

// The evaluators in this file short-circuit. An operand is evaluated only for the rows that the
// operands before it left undecided, so no other row can make it fail.

// subset is some of the rows that an evaluator was given, and their positions in its result.
type subset struct{ rows, at []int32 }

func (f *frame) newSubset(rows []int32) subset {
	return subset{append(f.NewRows(len(rows))[:0], rows...), vec.AppendRows(f.NewRows(len(rows))[:0], len(rows))}
}

// split keeps the rows whose flag is 0, and returns the others.
func (s *subset) split(f *frame, flags []uint8) subset {
	others, kept, moved := subset{f.NewRows(len(flags)), f.NewRows(len(flags))}, 0, 0
	for i, flag := range flags {
		row, at := s.rows[i], s.at[i]
		s.rows[kept], s.at[kept] = row, at
		others.rows[moved], others.at[moved] = row, at
		kept += 1 - int(flag)
		moved += int(flag)
	}
	s.rows, s.at = s.rows[:kept], s.at[:kept]
	return subset{others.rows[:moved], others.at[:moved]}
}

// holds returns 1 where a condition's result is the boolean want, and 0 elsewhere.
func (f *frame) holds(v vector.Vector, want bool) []uint8 {
	v = f.Booleans(v)
	flags, other := f.NewFlags(v.Len), uint8(vec.Bit(!want))
	for i, b := range v.Ints {
		flags[i] = uint8(b)&1 ^ other
	}
	for i, null := range v.Nulls {
		flags[i] &^= null
	}
	return flags
}

// Logic is AND or OR.
type Logic struct {
	Op       predicate.Op
	Operands []Evaluator
}

func (l *Logic) children() []Evaluator { return l.Operands }

func (l *Logic) eval(f *frame, rows []int32) (vector.Vector, error) {
	decisive := l.Op == predicate.Or
	out, nulls, open := f.NewInts(len(rows)), f.NewFlags(len(rows)), f.newSubset(rows)
	clear(nulls)
	mark := f.Mark()
	for i := 0; i < len(l.Operands) && len(open.rows) > 0; i++ {
		v, err := f.eval(l.Operands[i], open.rows)
		if err != nil {
			return v, err
		}
		for j, null := range f.Nulls(v) {
			nulls[open.at[j]] |= null
		}
		for _, at := range open.split(f, f.holds(v, decisive)).at {
			out[at], nulls[at] = int64(vec.Bit(decisive)), 0
		}
		f.Release(mark)
	}
	for _, at := range open.at {
		out[at] = int64(vec.Bit(!decisive))
	}
	return vector.OfInts(out, 0, nulls), nil
}

// Coalescence gives the first of its operands that is not NULL.
type Coalescence struct {
	Operands []Evaluator
	Type     arrow.DataType
}

func (c *Coalescence) children() []Evaluator { return c.Operands }

func (c *Coalescence) eval(f *frame, rows []int32) (vector.Vector, error) {
	out, open := f.NewMerger(c.Type, len(rows)), f.newSubset(rows)
	mark := f.Mark()
	for i := 0; i < len(c.Operands) && len(open.rows) > 0; i++ {
		v, err := f.eval(c.Operands[i], open.rows)
		if err != nil {
			return v, err
		}
		nulls := f.Nulls(v)
		if nulls == nil && i == 0 {
			return v, nil
		} else if err := out.Put(v, open.at); err != nil {
			return v, err
		}
		null := open.split(f, nulls)
		open = subset{append(open.rows[:0], null.rows...), append(open.at[:0], null.at...)}
		f.Release(mark)
	}
	return out.Vector(), nil
}

// Choice is CASE. It has one more result than conditions, for ELSE.
type Choice struct {
	Conditions, Results []Evaluator
	Type                arrow.DataType
}

func (c *Choice) children() []Evaluator {
	return append(c.Results[:len(c.Results):len(c.Results)], c.Conditions...)
}

func (c *Choice) eval(f *frame, rows []int32) (vector.Vector, error) {
	out, open := f.NewMerger(c.Type, len(rows)), f.newSubset(rows)
	mark := f.Mark()
	for i := 0; i < len(c.Results) && len(open.rows) > 0; i++ {
		chosen := open
		if i < len(c.Conditions) {
			v, err := f.eval(c.Conditions[i], open.rows)
			if err != nil {
				return v, err
			}
			chosen = open.split(f, f.holds(v, true))
		}
		if len(chosen.rows) > 0 {
			v, err := f.eval(c.Results[i], chosen.rows)
			if err == nil {
				err = out.Put(v, chosen.at)
			}
			if err != nil {
				return v, err
			}
		}
		f.Release(mark)
	}
	return out.Vector(), nil
}

// Extreme is greatest or least. It evaluates all its operands.
type Extreme struct {
	Operands []Evaluator
	Beats    *Comparison // of a new value with the best so far
	Type     arrow.DataType
}

func (e *Extreme) children() []Evaluator { return e.Operands }

func (e *Extreme) eval(f *frame, rows []int32) (vector.Vector, error) {
	mark := f.Mark()
	best, err := f.eval(e.Operands[0], rows)
	for i := 1; i < len(e.Operands) && err == nil; i++ {
		best, err = e.improve(f, best, e.Operands[i], rows)
		f.Keep(mark, &best)
	}
	return best, err
}

func (e *Extreme) improve(f *frame, best vector.Vector, operand Evaluator, rows []int32) (vector.Vector, error) {
	v, err := f.eval(operand, rows)
	if err != nil {
		return v, err
	}
	beats, err := e.Beats.combine(f, v, best)
	if err != nil {
		return v, err
	}
	out, kept := f.NewMerger(e.Type, len(rows)), f.newSubset(rows)
	better := kept.split(f, f.Either(f.holds(beats, true), f.Nulls(best)))
	err = cmp.Or(out.Put(f.Take(best, kept.at), kept.at), out.Put(f.Take(v, better.at), better.at))
	return out.Vector(), err
}
