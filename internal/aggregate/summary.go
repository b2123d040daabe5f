package aggregate

import (
	"math"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/value"
	"flightd/internal/vec"
	"flightd/skip"
)

// Summary stands for rows that all have the same keys, and that all pass every call's filter.
type Summary struct {
	Rows int64
	Keys []value.Value
	// Args holds the bounds of each call's one argument over exactly those rows. That of count(*) is not read.
	Args []skip.Bounds
}

// summaries gathers what summaries say, to take it in as one batch.
type summaries struct {
	mu   sync.Mutex
	rows int
	// counts and values have an element for each call of each summary. The values of a summary's keys come first.
	counts []int64
	values []value.Value
	// table is not a worker's, whose slots could then share nothing.
	table *table
	err   error
}

// AddSummary takes in rows by their statistics. It returns false, and adds nothing, unless those answer every call exactly.
func (a *Aggregation) AddSummary(s Summary) bool {
	if slices.ContainsFunc(a.keys, func(t arrow.DataType) bool { return !value.Orderable(t) }) {
		return false
	} else if s.Rows == 0 {
		return true
	}
	pending := &a.summaries
	pending.mu.Lock()
	defer pending.mu.Unlock()
	counts, values := pending.counts, append(pending.values, s.Keys...)
	for i := range a.calls {
		call, count, v := &a.calls[i], s.Rows, value.Value{}
		if call.hasArgs {
			count -= s.Args[i].Nulls
		}
		if call.distinct != nil || call.state.make != nil && call.summarize == nil {
			return false
		}
		if count > 0 && call.summarize != nil {
			var ok bool
			if v, ok = call.summarize(&s.Args[i], count); !ok {
				return false
			}
		}
		counts, values = append(counts, count), append(values, v)
	}
	pending.counts, pending.values = counts, values
	if pending.rows++; pending.rows == 256 {
		a.flushSummaries()
	}
	return true
}

func (a *Aggregation) flushSummaries() {
	pending := &a.summaries
	if pending.table == nil {
		pending.table = newTable(a.keys, a.slots)
	}
	column := func(t arrow.DataType, at int) vec.Column {
		out := value.NewBuilder(t, pending.rows)
		for row := range pending.rows {
			out.Set(row, pending.values[row*(len(a.keys)+len(a.calls))+at])
		}
		return vec.ColumnOf(out.Array())
	}
	in := Input{Rows: pending.rows, Args: make([][]vec.Column, len(a.calls))}
	for i, t := range a.keys {
		in.Keys = append(in.Keys, column(t, i))
	}
	in.counts = make([]arrow.Array, len(a.calls))
	for i, call := range a.calls {
		counts := make([]int64, pending.rows)
		for row := range counts {
			counts[row] = pending.counts[row*len(a.calls)+i]
		}
		if in.counts[i] = vec.NewFixed(int64Type, nil, counts); call.summarize != nil {
			in.Args[i] = []vec.Column{column(call.summaryType, len(a.keys)+i)}
		}
	}
	if pending.err == nil {
		pending.table.update(nil, in, func(slot) bool { return true })
		pending.err = a.first.reserve(pending.table, in.Rows)
	}
	pending.rows, pending.counts, pending.values = 0, pending.counts[:0], pending.values[:0]
}

func (a *Aggregation) finishSummaries() error {
	if a.summaries.rows > 0 {
		a.flushSummaries()
	}
	if a.summaries.table != nil {
		a.first.put(a.summaries.table)
	}
	return a.summaries.err
}

// leastOf returns the least of count values, if their bounds tell it. NaN is above all others, and outside the bounds.
func leastOf(b *skip.Bounds, count int64) (value.Value, bool) {
	// A shortened lower bound has at least this many bytes.
	const shortenedBytes = 60
	if b.NaNs == count {
		return value.Float(math.NaN()), true
	}
	return b.Min, !b.Min.IsNull() && (!b.Min.IsText() || len(b.Min.Text()) < shortenedBytes || isConstant(b))
}

// greatestOf is leastOf for the greatest. A shortened upper bound can have any length.
func greatestOf(b *skip.Bounds, _ int64) (value.Value, bool) {
	if b.NaNs > 0 {
		return value.Float(math.NaN()), true
	}
	return b.Max, !b.Max.IsNull() && (!b.Max.IsText() || isConstant(b))
}

func isConstant(b *skip.Bounds) bool { return value.Compare(b.Min, b.Max) == 0 }

func floatSumOf(b *skip.Bounds, _ int64) (value.Value, bool) {
	if b.NaNs > 0 {
		return value.Float(math.NaN()), true
	}
	// An exact sum is of integers, which may since have been rounded to floats.
	return b.Sum, !b.Sum.IsNull() && !b.Sum.IsExact()
}

// exactSumOf returns the function that finds a sum which fits t.
func exactSumOf(t arrow.DataType) func(*skip.Bounds, int64) (value.Value, bool) {
	limits := sync.OnceValue(func() *value.Range { return value.RangeOf(t) })
	return func(b *skip.Bounds, _ int64) (value.Value, bool) {
		return b.Sum, b.Sum.IsExact() && limits().Contains(b.Sum)
	}
}
