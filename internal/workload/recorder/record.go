package recorder

import (
	"math/rand/v2"
	"slices"
	"strings"
	"time"
	"unsafe"

	"flightd/internal/column"
	"flightd/internal/predicate"
	"flightd/internal/snapshot"
	"flightd/internal/value"
	"flightd/internal/workload"
	"flightd/scan"
)

// These bound what is kept of one filter.
const (
	maxAlternatives = 8
	maxTerms        = 8
	maxTermRanges   = 16
	maxTextBytes    = 128
)

// Observation is one use of a filter.
type Observation struct {
	Table *snapshot.Snapshot
	// Filter may be nil, and is then ignored.
	Filter *predicate.Filter
	// Counts is what its scan read. It is nil if that says nothing of the table, as when skipping was off.
	Counts *scan.RowCounts
	// Parts is how many scans like this one shared the work, or 0.
	Parts int
	// Keys holds the keys of a merge. They are look-ups even where the filter has them as ranges.
	Keys []column.Leaf
}

// pending is a sample of the filters that are not ranked yet. It holds their values.
type pending struct {
	sample       []observed
	count, bytes int64
	since        time.Time
}

// observed is a filter as an OR of conjunctions.
type observed struct {
	table        *snapshot.Snapshot
	alternatives [][]term
	bytes        int64
}

// term is a workload.Term with values in place of ranks.
type term struct {
	leaf column.Leaf
	// bounds has two values for each range, as predicate.Set.Ranges yields them.
	bounds []value.Value
	null   bool
}

// Record notes that a filter was used. It does no I/O, and keeps no reference to the filter.
func (r *Recorder) Record(o Observation) {
	if o.Filter == nil || o.Table.Version == 0 {
		return
	}
	now := time.Now()
	defer r.spend(now)
	alternatives := alternativesOf(o.Filter.Condition())
	if len(alternatives) == 0 || len(alternatives[0]) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.use(o.Table.Table, now)
	if o.Counts != nil && len(alternatives) == 1 {
		t.addLookups(o, alternatives[0], now)
	}
	p := &t.pending
	if p.count++; p.count == 1 {
		p.since = now
	}
	// A new filter takes the place of a random one, with a chance that makes those in the sample as old as a summary's.
	at := len(p.sample)
	if at == workload.MaxFilters {
		at = rand.IntN(int(workload.Lifetime(float64(p.count))))
	}
	if at >= workload.MaxFilters || at == len(p.sample) && r.bytes > r.maxBytes {
		return
	} else if at == len(p.sample) {
		p.sample = append(p.sample, observed{})
	}
	kept := observe(o.Table, alternatives)
	if growth := kept.bytes - p.sample[at].bytes; growth <= 0 || r.bytes <= r.maxBytes {
		p.sample[at], p.bytes, r.bytes = kept, p.bytes+growth, r.bytes+growth
	}
}

func (t *table) addLookups(o Observation, tests []*predicate.Condition, now time.Time) {
	parts := float64(max(o.Parts, 1))
	for _, test := range tests {
		if !test.TestsEquality() && !slices.Contains(o.Keys, test.Leaf) {
			continue
		}
		l := workload.Lookup{
			Leaf: test.Leaf, Weight: 1, Used: now,
			RowsRead: parts * float64(o.Counts.Read.Load()), RowsMatched: parts * float64(o.Counts.Matched.Load()),
		}
		if slices.Contains(o.Counts.Indexed(), test.Leaf) {
			l.Indexed = now
		}
		t.lookups = workload.AddLookup(t.lookups, l)
	}
}

// alternativesOf returns lists of tests of single columns. A row that passes c passes all the tests of some list. It
// leaves out what statistics cannot decide, and an OR that would make too many lists.
// INVARIANT: an empty list, which every row passes, is the only one.
func alternativesOf(c *predicate.Condition) (all [][]*predicate.Condition) {
	anyRow := [][]*predicate.Condition{nil}
	switch c.Op {
	case predicate.Within:
		return [][]*predicate.Condition{{c}}
	case predicate.Or:
		for _, t := range c.Terms {
			own := alternativesOf(t)
			if all = append(all, own...); len(all) > maxAlternatives || len(own) == 1 && len(own[0]) == 0 {
				return anyRow
			}
		}
		return all
	}
	all = anyRow
	for _, t := range c.Terms { // An Opaque has none.
		own := alternativesOf(t)
		if len(all)*len(own) > maxAlternatives {
			continue
		}
		var product [][]*predicate.Condition
		for _, tests := range all {
			for _, more := range own {
				product = append(product, conjoin(tests, more))
			}
		}
		all = product
	}
	return all
}

// conjoin returns a new list, with the first test of each column.
func conjoin(tests, more []*predicate.Condition) []*predicate.Condition {
	tests = slices.Clip(tests)
	for _, test := range more {
		if len(tests) < maxTerms && !slices.ContainsFunc(tests, func(t *predicate.Condition) bool { return t.Leaf == test.Leaf }) {
			tests = append(tests, test)
		}
	}
	return tests
}

func observe(table *snapshot.Snapshot, alternatives [][]*predicate.Condition) observed {
	o := observed{table: table, bytes: int64(unsafe.Sizeof(observed{}))}
	for _, tests := range alternatives {
		terms := make([]term, len(tests))
		for i, test := range tests {
			t := term{leaf: test.Leaf, null: test.Null}
			for from, to := range test.Set.Ranges(maxTermRanges) {
				t.bounds = append(t.bounds, shortened(from), shortenedEnd(to))
			}
			terms[i], o.bytes = t, o.bytes+int64(unsafe.Sizeof(t))+bytesOf(t.bounds)
		}
		o.alternatives = append(o.alternatives, terms)
	}
	return o
}

// shortened returns a value that shares no memory with v, and of a long text only the start.
func shortened(v value.Value) value.Value {
	if !v.IsText() {
		return v
	}
	return value.Text(strings.Clone(v.Text()[:min(len(v.Text()), maxTextBytes)]))
}

// shortenedEnd is shortened for the end of a range, which stays above the shortened values in the range.
func shortenedEnd(v value.Value) value.Value {
	if v.IsText() && len(v.Text()) > maxTextBytes {
		return value.Text(v.Text()[:maxTextBytes] + "\x00")
	}
	return shortened(v)
}

func bytesOf(values []value.Value) int64 {
	bytes := cap(values) * int(unsafe.Sizeof(value.Value{}))
	for _, v := range values {
		bytes += v.HeapBytes()
	}
	return int64(bytes)
}
