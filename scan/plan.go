package scan

import (
	"context"
	"iter"
	"slices"
	"sync"

	"flightd/internal/column"
	"flightd/internal/datafile"
	"flightd/internal/parallel"
	"flightd/internal/predicate"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/skip"
)

// Query says what to read.
type Query struct {
	Fields []column.Field
	// Filter is nil for all rows.
	Filter *predicate.Filter
	// Limit is nil for no limit.
	Limit *int64
	// Part picks one of Parts disjoint and even shares of the work. Parts is 0 for all of it.
	Part, Parts int
	// ReadAll turns skipping off, which must not change the result.
	ReadAll bool
	// ReadOnce says that the rows are unlikely to be read again, so nothing is added to the cache.
	ReadOnce bool
	// CacheLater says that a client waits for few of the rows that are read. Only those are decoded, and the cache is
	// filled afterwards: see Scanner.Fill. A look-up by an index does so in any case.
	CacheLater bool
	// KeptBytes is how much of the result the caller buffers. It is reserved with the scan's own memory.
	KeptBytes int64
	// Flush, if set, makes the caller empty that buffer. The scan calls it before it may wait for memory.
	Flush func() error
	// RowCounts, if set, counts the rows that are read and skipped.
	RowCounts *RowCounts
}

// withFilter returns the query's fields and its filter's, each once.
func (q Query) withFilter() []column.Field {
	fields := slices.Clone(q.Fields)
	for _, field := range q.Filter.Fields() {
		if !slices.ContainsFunc(q.Fields, func(f column.Field) bool { return f.ID == field.ID }) {
			fields = append(fields, field)
		}
	}
	return fields
}

// candidate is a file that statistics could not rule out.
type candidate struct {
	file    *snapshot.File
	verdict skip.Verdict
}

// piece is rows [from, to) of a row group that statistics could not rule out.
type piece struct {
	candidate
	// filterReader reads the filter's columns, and reader the others. They differ only in a remote store: see
	// merge.
	reader, filterReader *datafile.Reader
	group                int
	from, to             int64
	// firstOfFile is set in the first piece that the plan reads of each file.
	firstOfFile bool
	// storedBytes is the size of the plan's columns in the file, plainBytes their size when decoded, and readingBytes
	// the memory that decoding them takes. fetchedBytes is the piece's part of a merged read.
	storedBytes, plainBytes, readingBytes, fetchedBytes int64
}

func (p piece) firstRow() int64 { return p.reader.Groups()[p.group].FirstRow }
func (p piece) rows() int64     { return p.reader.Groups()[p.group].Rows }

// plan is a query with the files that it must look into.
type plan struct {
	Query
	judge *skip.Judge
	files []candidate
	// allFields is withFilter's result.
	allFields []column.Field
	// plainBytes is the decoded size of the files. wholeRows and partRows count the rows of those whose verdict is All and Maybe.
	plainBytes, wholeRows, partRows int64
	// groupRows is rowsInGroups's result.
	groupRows *onceCount
	// summary is a Visitor's Summary, or nil.
	summary func(*skip.Stats) bool
	// lookups holds what indexes say of the filter's terms.
	lookups map[*predicate.Condition][]*lookup
	// chosen, if set, yields the pieces to read, in place of those of the files.
	chosen iter.Seq2[piece, error]
}

type onceCount struct {
	sync.Once
	count int64
}

// fieldsFor returns the columns that a row group with this verdict may need.
func (p *plan) fieldsFor(verdict skip.Verdict) []column.Field {
	if verdict == skip.All {
		return p.Fields
	}
	return p.allFields
}

// Files returns the table's files, less some that the query is sure to skip.
func (q Query) Files(table *snapshot.Snapshot) iter.Seq[*snapshot.File] {
	if q.Filter == nil || q.ReadAll {
		return table.Files()
	}
	judge := skip.NewJudge(q.Filter)
	return table.FilesUnless(func(stats *skip.Stats) bool {
		none := judge.Verdict(stats) == skip.None
		if none {
			q.skipped(stats.Rows)
		}
		return none
	})
}

func newPlan(files iter.Seq[*snapshot.File], q Query) *plan {
	p := &plan{Query: q, judge: skip.NewJudge(q.Filter), allFields: q.withFilter(), groupRows: new(onceCount)}
	for file := range files {
		if verdict := p.verdict(file.Stats); verdict != skip.None {
			p.files, p.plainBytes = append(p.files, candidate{file, verdict}), p.plainBytes+file.PlainBytes
			if verdict == skip.All {
				p.wholeRows += file.Rows
			} else {
				p.partRows += file.Rows
			}
		} else {
			p.skipped(file.Rows)
		}
	}
	return p
}

func (p *plan) verdict(stats *skip.Stats) skip.Verdict {
	if p.ReadAll {
		return skip.Maybe
	}
	return p.judge.Verdict(stats)
}

// pieces yields the row groups to read, opening files only as it gets to them.
func (s *Scanner) pieces(ctx context.Context, p *plan) iter.Seq2[piece, error] {
	if p.chosen != nil {
		return p.chosen
	}
	byFile := parallel.InOrder(parallel.Inputs(p.files), store.Parallelism(s.store, lookahead()), func(c candidate) (pieces []piece, err error) {
		reader, err := s.open(ctx, c.file)
		if err != nil {
			return nil, err
		}
		for i, group := range reader.Groups() {
			verdict := c.verdict
			if verdict == skip.Maybe {
				verdict = p.verdict(group.Stats)
			}
			if verdict == skip.Maybe && p.Parts <= 1 && p.ruledOut(c.file.ID, i, 1, group.Stats) {
				verdict = skip.None
			}
			next := piece{
				candidate: candidate{c.file, verdict}, reader: reader, filterReader: reader, group: i, to: group.Rows, firstOfFile: len(pieces) == 0,
			}
			if verdict == skip.None || next.deletedRows() == group.Rows {
				p.skipped(group.Rows)
			} else if p.summary == nil || verdict != skip.All || next.deletedRows() > 0 || !p.summarize(group.Stats, 1) {
				pieces = append(pieces, s.measure(next, p.fieldsFor(verdict)))
			}
		}
		return pieces, ctx.Err()
	})
	all := func(yield func(piece, error) bool) {
		for pieces, err := range byFile {
			if err != nil {
				yield(piece{}, err)
			}
			for _, next := range pieces {
				if err != nil || !yield(next, nil) {
					return
				}
			}
		}
	}
	if p.Parts > 1 {
		return p.unlessRuledOut(partOf(all, int64(p.Part), int64(p.Parts)))
	}
	return all
}

// partOf divides the pieces into parts with equal numbers of rows, and yields one part. Every call on the same
// version divides them in the same way, so clients can read the parts separately.
func partOf(all iter.Seq2[piece, error], part, parts int64) iter.Seq2[piece, error] {
	return func(yield func(piece, error) bool) {
		var pieces []piece
		var total int64
		for p, err := range all {
			if err != nil {
				yield(p, err)
				return
			}
			pieces, total = append(pieces, p), total+p.rows()
		}
		from, to := total*part/parts, total*(part+1)/parts
		for _, p := range pieces {
			p.from, p.to = max(from, 0), min(to, p.rows())
			if p.from < p.to && !yield(p, nil) {
				return
			}
			from, to = from-p.rows(), to-p.rows()
		}
	}
}

// Explanation says how much of a table a query reads.
type Explanation struct {
	FilesTotal      int64 `json:"files_total"`
	FilesRead       int64 `json:"files_read"`
	RowGroupsTotal  int64 `json:"row_groups_total"`
	RowGroupsRead   int64 `json:"row_groups_read"`
	RowsTotal       int64 `json:"rows_total"`
	RowsInFilesRead int64 `json:"rows_in_files_read"`
	RowsRead        int64 `json:"rows_read"`
	BytesRead       int64 `json:"bytes_read"`
	// Aggregates take these from statistics, and do not read them.
	RowGroupsFromStatistics int64 `json:"row_groups_from_statistics"`
	RowsFromStatistics      int64 `json:"rows_from_statistics"`
}

// Explain counts what Run would read without a limit. Its row counts leave deleted rows out.
func (s *Scanner) Explain(ctx context.Context, table *snapshot.Snapshot, q Query) (Explanation, error) {
	p := s.plan(ctx, q.Files(table), q)
	e := Explanation{
		FilesTotal: table.Totals.Files, RowGroupsTotal: table.Totals.Groups, RowsTotal: table.Totals.LiveRows,
		FilesRead: int64(len(p.files)),
	}
	for _, c := range p.files {
		e.RowsInFilesRead += c.file.LiveRows()
	}
	for next, err := range s.pieces(ctx, p) {
		if err != nil {
			return e, err
		}
		e.RowGroupsRead++
		e.RowsRead += next.to - next.from - next.deletedRows()
		e.BytesRead += next.storedBytes
	}
	return e, nil
}

// GroupStats returns the statistics of the row groups that the filter may match.
func (s *Scanner) GroupStats(ctx context.Context, table *snapshot.Snapshot, filter *predicate.Filter) (stats []*skip.Stats, err error) {
	err = s.EachGroup(ctx, table, filter, func(_ *snapshot.File, group *skip.Stats) { stats = append(stats, group) })
	return stats, err
}

// EachGroup is GroupStats for a caller that must know each row group's file.
func (s *Scanner) EachGroup(ctx context.Context, table *snapshot.Snapshot, filter *predicate.Filter, visit func(*snapshot.File, *skip.Stats)) error {
	for p, err := range s.pieces(ctx, newPlan(table.Files(), Query{Filter: filter})) {
		if err != nil {
			return err
		}
		visit(p.file, p.reader.Groups()[p.group].Stats)
	}
	return nil
}
