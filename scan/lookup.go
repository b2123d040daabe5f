package scan

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/budget"
	"flightd/internal/column"
	"flightd/internal/fault"
	"flightd/internal/index"
	"flightd/internal/parallel"
	"flightd/internal/predicate"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/internal/value"
	"flightd/internal/vec"
	"flightd/skip"
)

const (
	// maxKeys is the most values that a scan looks up for one term.
	maxKeys = 8192
	// To look a value up costs about as much as to filter keyRows rows. Up to fewKeys are looked up in any case.
	keyRows = 256
	fewKeys = 128
	// maxTerms is the longest AND or OR whose terms are looked up. A long list of keys comes with an IN for each column.
	maxTerms = 64
)

// lookup is what indexes say of one term of a filter: which row groups of the files that they cover may pass it.
type lookup struct {
	term    *predicate.Condition
	indexes []*snapshot.Index
	groups  map[index.Group]bool
	files   map[snapshot.FileID]bool
}

// wholeFile stands for all of a file's row groups.
const wholeFile = -1

func (l *lookup) covers(file snapshot.FileID) bool {
	return slices.ContainsFunc(l.indexes, func(x *snapshot.Index) bool { return x.Covers(file) })
}

func (l *lookup) rulesOut(file snapshot.FileID, group int) bool {
	return (!l.files[file] || group != wholeFile && !l.groups[index.Group{File: file, Number: group}]) && l.covers(file)
}

// ruledOut reports whether indexes and statistics together show that no row of a row group, or of the wholeFile, matches.
func (p *plan) ruledOut(file snapshot.FileID, group int, stats *skip.Stats) bool {
	return len(p.lookups) > 0 && p.judge.VerdictGiven(stats, func(term *predicate.Condition) bool {
		return p.lookups[term] != nil && p.lookups[term].rulesOut(file, group)
	}) == skip.None
}

// plan returns the plan of a query, with what indexes rule out.
func (s *Scanner) plan(ctx context.Context, files iter.Seq[*snapshot.File], q Query) *plan {
	p := newPlan(files, q)
	s.useIndexes(ctx, p)
	return p
}

// useIndexes looks the filter's values up, and drops the files that cannot match. It never fails: where an index
// cannot be read, the scan reads the rows.
func (s *Scanner) useIndexes(ctx context.Context, p *plan) {
	if s.Indexes == nil || p.Filter == nil || p.ReadAll || len(p.files) == 0 {
		return
	}
	indexes := s.Indexes(p.files[0].file.Table)
	if len(indexes) == 0 {
		return
	}
	p.lookups = map[*predicate.Condition]*lookup{}
	s.probe(ctx, s.probes(p, p.Filter.Condition(), indexes))
	p.countIndexed()
	// Indexes come and go within a version, so they must not change how parts are divided.
	if p.Parts <= 1 {
		p.files = slices.DeleteFunc(p.files, func(c candidate) bool {
			none := p.ruledOut(c.file.ID, wholeFile, c.file.Stats)
			if none {
				p.skipped(c.file.Rows)
				p.plainBytes -= c.file.PlainBytes
			}
			return none
		})
	}
}

// unlessRuledOut yields those pieces of a part that indexes leave.
func (p *plan) unlessRuledOut(part iter.Seq2[piece, error]) iter.Seq2[piece, error] {
	return func(yield func(piece, error) bool) {
		for next, err := range part {
			if err != nil || !p.ruledOut(next.file.ID, next.group, next.stats()) {
				if !yield(next, err) {
					return
				}
			} else if p.RowCounts != nil {
				p.RowCounts.Skipped.Add(next.to - next.from)
			}
		}
	}
}

// probe is one read of an index.
type probe struct {
	*lookup
	index *snapshot.Index
	keys  index.Keys
}

// probes adds a lookup to the plan for each term within c that is worth one, and returns their reads.
func (s *Scanner) probes(p *plan, c *predicate.Condition, indexes []*snapshot.Index) (probes []probe) {
	if c.Op != predicate.Within {
		for i := 0; i < len(c.Terms) && len(c.Terms) <= maxTerms; i++ {
			probes = append(probes, s.probes(p, c.Terms[i], indexes)...)
		}
		return probes
	}
	l, rows := &lookup{term: c}, int64(0)
	for _, x := range indexes {
		if x.Leaf == c.Leaf && x.Form == index.FormOf(c.Type()) && !s.IsDamaged(x) {
			if covered := p.undecidedRows(x); covered > 0 {
				l.indexes, rows = append(l.indexes, x), rows+covered
			}
		}
	}
	if rows == 0 {
		return nil
	}
	values, ok := c.Set.Members(c.Type(), int(min(max(rows/keyRows, fewKeys), maxKeys)))
	if !ok {
		return nil
	} else if c.Null {
		values = append(values, value.Value{})
	}
	l.groups, l.files, p.lookups[c] = map[index.Group]bool{}, map[snapshot.FileID]bool{}, l
	keys := index.NewKeys(values)
	for _, x := range l.indexes {
		for _, some := range s.indexReader.Split(x, keys) {
			probes = append(probes, probe{l, x, some})
		}
	}
	return probes
}

// undecidedRows counts the rows that an index covers, in the files on which statistics are undecided.
func (p *plan) undecidedRows(x *snapshot.Index) (rows int64) {
	for _, c := range p.files {
		if c.verdict == skip.Maybe && x.Covers(c.file.ID) {
			rows += c.file.Rows
		}
	}
	return rows
}

// probe reads the indexes, and fills in the lookups. An index that fails a read is left out of its lookup.
func (s *Scanner) probe(ctx context.Context, probes []probe) {
	type result struct {
		probe
		groups []index.Group
		err    error
	}
	// A few reads of a disk take less time than waking another core.
	window := store.Parallelism(s.store, min(len(probes)/32+1, lookahead()))
	if s.store.Remote() {
		memory := s.memory.Reserve(ctx, budget.Scans)
		defer memory.Release()
		for window > 1 && !memory.TryGrow(int64(min(window, len(probes)))*index.MaxBlockBytes) {
			window /= 2
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for r := range parallel.InOrder(parallel.Inputs(probes), window, func(next probe) (r result, _ error) {
		defer fault.Recover(&r.err)
		r.probe = next
		r.groups, r.err = s.indexReader.Find(ctx, next.index, next.keys)
		return r, nil
	}) {
		for _, group := range r.groups {
			r.lookup.groups[group], r.files[group.File] = true, true
		}
		if r.err != nil {
			r.indexes = slices.DeleteFunc(r.indexes, func(x *snapshot.Index) bool { return x == r.index })
			s.NoteDamage(r.index, r.err)
			cancel() // A store that is away would keep each of the other reads waiting.
		}
	}
}

// countIndexed notes the columns whose indexes leave under half of the row groups that they cover.
func (p *plan) countIndexed() {
	if p.RowCounts == nil {
		return
	}
	var leaves []column.Leaf
	for _, l := range p.lookups {
		covered := 0
		for _, x := range l.indexes {
			covered += x.Groups
		}
		if 2*len(l.groups) < covered && !slices.Contains(leaves, l.term.Leaf) {
			leaves = append(leaves, l.term.Leaf)
		}
	}
	p.RowCounts.indexed.Store(&leaves)
}

// NoteDamage stops the use of an index if an error in reading it shows damage. A file that is missing because
// another has just replaced it is not damaged.
func (s *Scanner) NoteDamage(x *snapshot.Index, err error) {
	if errors.Is(err, fault.ErrCorrupt) && slices.Contains(s.Indexes(x.Table), x) {
		if _, known := s.damaged.LoadOrStore(x.ID, true); !known {
			slog.Warn("an index is damaged", "error", err)
		}
	}
}

// IsDamaged reports whether an index was found to be damaged.
func (s *Scanner) IsDamaged(x *snapshot.Index) bool {
	_, damaged := s.damaged.Load(x.ID)
	return damaged
}

// blockCache keeps blocks of index files among the decoded columns, so that they share one limit.
type blockCache struct{ *Scanner }

func (c blockCache) Block(id snapshot.FileID, number int) []byte {
	if found, ok := c.chunks.GetIfPresent(chunkKey{file: id, group: int32(number)}); ok {
		return vec.Values[byte](found.plain.Data())
	}
	return nil
}

func (c blockCache) Keep(id snapshot.FileID, number int, block []byte) {
	c.chunks.Set(chunkKey{file: id, group: int32(number)}, &chunk{plain: vec.NewFixed(arrow.PrimitiveTypes.Uint8, nil, block)})
}
