package scan

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/bits-and-blooms/bitset"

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
	// An index file is read no further once the values are in more than mostShare of its row groups.
	mostShare = 0.9
)

// lookup is what one index file says of one term of a filter.
type lookup struct {
	index *snapshot.Index
	// groups holds the row groups that may pass the term.
	groups *bitset.BitSet
	// givenUp is set once that is all of them.
	givenUp atomic.Bool
}

// ruledOut reports whether indexes and statistics together show that no row matches in so many row groups of a file.
func (p *plan) ruledOut(file snapshot.FileID, group, count int, stats *skip.Stats) bool {
	return len(p.lookups) > 0 && p.judge.VerdictGiven(stats, func(term *predicate.Condition) bool {
		for _, l := range p.lookups[term] {
			if first, covered := l.index.FirstGroup(file); covered {
				return l.groups.OnesBetween(uint(first+group), uint(first+group+count)) == 0
			}
		}
		return false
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
	p.lookups = map[*predicate.Condition][]*lookup{}
	if s.probe(ctx, s.probes(p, p.Filter.Condition(), indexes)) != nil {
		p.lookups = nil
		return
	}
	p.countIndexed()
	// Indexes come and go within a version, so they must not change how parts are divided.
	if p.Parts <= 1 {
		p.files = slices.DeleteFunc(p.files, func(c candidate) bool {
			none := p.ruledOut(c.file.ID, 0, c.file.Groups, c.file.Stats)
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
			if err != nil || !p.ruledOut(next.file.ID, next.group, 1, next.stats()) {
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
	keys index.Keys
}

// probes adds lookups to the plan for each term within c that is worth them, and returns their reads.
func (s *Scanner) probes(p *plan, c *predicate.Condition, indexes []*snapshot.Index) (probes []probe) {
	if c.Op != predicate.Within {
		for i := 0; i < len(c.Terms) && len(c.Terms) <= maxTerms; i++ {
			probes = append(probes, s.probes(p, c.Terms[i], indexes)...)
		}
		return probes
	}
	var lookups []*lookup
	var rows int64
	for _, x := range indexes {
		if x.Leaf == c.Leaf && x.Form == index.FormOf(c.Type()) && !s.IsDamaged(x) {
			if covered := p.undecidedRows(x); covered > 0 {
				lookups, rows = append(lookups, &lookup{index: x, groups: bitset.New(uint(x.Groups))}), rows+covered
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
	p.lookups[c] = lookups
	keys := index.NewKeys(values)
	for _, l := range lookups {
		for _, some := range s.indexReader.Split(l.index, keys) {
			probes = append(probes, probe{l, some})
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

// probe reads the indexes, and fills in the lookups.
func (s *Scanner) probe(ctx context.Context, probes []probe) error {
	type result struct {
		*lookup
		found *bitset.BitSet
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
	for r, err := range parallel.InOrder(parallel.Inputs(probes), window, func(next probe) (r result, err error) {
		if r.lookup = next.lookup; !r.givenUp.Load() {
			r.found, err = s.indexReader.Find(ctx, r.index, next.keys)
			s.NoteDamage(r.index, err)
		}
		return r, err
	}) {
		if err != nil {
			return err
		} else if r.found == nil {
			continue
		}
		if r.groups.InPlaceUnion(r.found); float64(r.groups.Count()) > mostShare*float64(r.index.Groups) {
			r.groups.SetAll()
			r.givenUp.Store(true)
		}
	}
	return nil
}

// countIndexed notes the columns whose indexes leave under half of the row groups that they cover.
func (p *plan) countIndexed() {
	if p.RowCounts == nil {
		return
	}
	var leaves []column.Leaf
	for term, lookups := range p.lookups {
		var left, covered uint
		for _, l := range lookups {
			left, covered = left+l.groups.Count(), covered+l.groups.Len()
		}
		if 2*left < covered && !slices.Contains(leaves, term.Leaf) {
			leaves = append(leaves, term.Leaf)
		}
	}
	p.RowCounts.indexed.Store(&leaves)
}

// NoteDamage stops the use of an index if an error in reading it shows damage. It logs nothing, since a follower also
// misses each file that its primary has only just replaced.
func (s *Scanner) NoteDamage(x *snapshot.Index, err error) {
	if !errors.Is(err, fault.ErrCorrupt) {
		return
	}
	s.damaged.Store(x, true)
	for key := range s.damaged.Range {
		if old := key.(*snapshot.Index); !slices.Contains(s.Indexes(old.Table), old) {
			s.damaged.Delete(old)
		}
	}
}

// IsDamaged reports whether an index was found to be damaged.
func (s *Scanner) IsDamaged(x *snapshot.Index) bool {
	_, damaged := s.damaged.Load(x)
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
