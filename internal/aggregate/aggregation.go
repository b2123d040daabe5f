// Package aggregate groups rows and computes aggregate functions, on columns in any encoding and within a budget of memory.
//
// Each worker has a table, in which a grouper turns keys into group numbers, and accumulators keep states by those
// numbers. At the end the tables are merged, and each call's plan makes its results from the states. Meanings and
// result types follow DuckDB.
package aggregate

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/budget"
	"flightd/internal/vec"
)

// Aggregation is one GROUP BY. Add and AddSummary are safe for concurrent use. When they have all returned, its owner
// may call Each once, and must call Close.
type Aggregation struct {
	ctx      context.Context
	memory   *budget.Reservation
	spillDir string
	workers  int

	keys  []arrow.DataType
	calls []plannedCall
	slots []slot
	// savedTypes are those of a batch of saved states: the keys, and then the state of each slot.
	savedTypes []arrow.DataType

	first     *pass
	summaries summaries
}

type plannedCall struct {
	plan
	hasArgs bool
	// counter is the position of its first slot. That of its state, if it has one, comes next.
	counter int
	// distinct groups a DISTINCT call's rows by the keys and the arguments.
	distinct *Aggregation
}

// New starts to group by keys of these plain types. With no calls, it finds the distinct keys.
func New(ctx context.Context, keys []arrow.DataType, calls []Call, memory *budget.Budget, spillDir string) (*Aggregation, error) {
	a := newAggregation(ctx, keys, memory.Spillable.Reserve(ctx, budget.Spillable), spillDir)
	for i, c := range calls {
		p, err := c.plan()
		if err != nil {
			return nil, err
		}
		call := plannedCall{plan: p, hasArgs: len(c.Args) > 0, counter: len(a.slots)}
		if c.Distinct && !p.ignoresRepeats {
			call.distinct = newAggregation(ctx, slices.Concat(keys, c.Args), a.memory, spillDir)
		}
		a.calls = append(a.calls, call)
		for _, kind := range []stateKind{countState, p.state} {
			if kind.make != nil {
				a.slots = append(a.slots, slot{kind: kind, call: i, distinct: call.distinct != nil, column: len(a.savedTypes)})
				a.savedTypes = append(a.savedTypes, kind.types...)
			}
		}
	}
	return a, nil
}

func newAggregation(ctx context.Context, keys []arrow.DataType, memory *budget.Reservation, spillDir string) *Aggregation {
	a := &Aggregation{ctx: ctx, memory: memory, spillDir: spillDir, workers: runtime.GOMAXPROCS(0), keys: keys, savedTypes: slices.Clone(keys)}
	a.first = &pass{Aggregation: a}
	return a
}

// Input is some rows.
type Input struct {
	Rows int
	Keys []vec.Column
	// Args and Filters go by call, and are nil if no call has any. A filter is boolean, or zero for none.
	// Calls share work where they are given the same arrays.
	Args    [][]vec.Column
	Filters []vec.Column

	// counts is set if each row stands for a summary. It holds, by call, how many values that has.
	counts []arrow.Array
}

func (in Input) args(call int) []vec.Column {
	if len(in.Args) == 0 {
		return nil
	}
	return in.Args[call]
}

func (in Input) filter(call int) vec.Column {
	if len(in.Filters) == 0 {
		return vec.Column{}
	}
	return in.Filters[call]
}

// Add takes in rows. It keeps no reference to them, so they may be in an arena.
func (a *Aggregation) Add(in Input) error {
	if in.Rows == 0 {
		return nil
	}
	for i, call := range a.calls {
		if call.distinct == nil {
			continue
		}
		err := withArena(func(arena *vec.Arena) error {
			pairs := Input{Rows: in.Rows, Keys: slices.Concat(in.Keys, in.args(i))}
			if rows, some := selectRows(arena, in.Rows, in.filter(i), in.args(i)); some {
				pairs = Input{Rows: len(rows), Keys: takeAll(arena, pairs.Keys, rows)}
			}
			return call.distinct.Add(pairs)
		})
		if err != nil {
			return err
		}
	}
	if a.first.scattering.Load() {
		if done, err := a.first.scatter(in); done {
			return err
		}
	}
	return a.first.add(in, slot.takesInput)
}

// Each emits the keys and then the results of every group, in no order. With no keys there is exactly one row.
// It calls emit once at a time, but perhaps from other goroutines. emit may keep the batches.
func (a *Aggregation) Each(emit func(vec.Batch) error) error {
	if err := a.finishSummaries(); err != nil {
		return err
	}
	for i := range a.calls {
		if err := a.finishDistinct(i); err != nil {
			return err
		}
	}
	var mu sync.Mutex
	var failure error
	return a.first.finish(func(saved vec.Batch) error {
		results, err := a.results(saved)
		mu.Lock()
		defer mu.Unlock()
		if failure = cmp.Or(failure, err); failure != nil {
			return failure
		}
		for batch := range results.Split(maxBatchRows, maxBatchBytes) {
			if failure = emit(batch); failure != nil {
				break
			}
		}
		return failure
	})
}

// finishDistinct gives a call its distinct arguments, if it takes only those.
func (a *Aggregation) finishDistinct(call int) error {
	distinct, keys := a.calls[call].distinct, len(a.keys)
	if distinct == nil {
		return nil
	}
	defer distinct.first.close()
	return distinct.first.finish(func(b vec.Batch) error {
		in := Input{Rows: b.Rows, Keys: columnsOf(b.Columns[:keys]), Args: make([][]vec.Column, len(a.calls))}
		in.Args[call] = columnsOf(b.Columns[keys:])
		return a.first.add(in, func(s slot) bool { return s.call == call })
	})
}

func (a *Aggregation) results(saved vec.Batch) (vec.Batch, error) {
	results := vec.Batch{Rows: saved.Rows, Columns: slices.Clone(saved.Columns[:len(a.keys)])}
	for _, call := range a.calls {
		counts := a.slots[call.counter].column
		result, err := call.finish(vec.Values[int64](saved.Columns[counts].Data()), saved.Columns[counts+1:][:len(call.state.types)])
		if err != nil {
			return vec.Batch{}, err
		}
		results.Columns = append(results.Columns, result)
	}
	return results, nil
}

// Close frees the memory and the temporary files.
func (a *Aggregation) Close() {
	for _, call := range a.calls {
		if call.distinct != nil {
			call.distinct.first.close()
		}
	}
	a.first.close()
	a.memory.Release()
}
