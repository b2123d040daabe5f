package feed

import (
	"context"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/changes"
	"flightd/internal/column"
	"flightd/internal/expr"
	"flightd/internal/expr/syntax"
	"flightd/internal/predicate"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
	"flightd/scan"
)

// Small commits are read together, in parallel, until they have this many changes.
const enoughRows = 8192

// reader reads some columns of the changes that match a filter, in order.
//
// It divides the filter's ANDed terms in three. Those on the table's columns go to the scan, which skips by them.
// Those on the feed's own are tested once for a kind of change in a commit, before any file is opened. Only the
// terms that name both are tested on the rows that were read.
type reader struct {
	scanner              *scan.Scanner
	fields               []column.Field
	query                scan.Query
	ownFilter, rowFilter *predicate.Filter
	// positions has the place of each column in query.Fields, by id.
	positions map[int32]int
	// count is how many rows the reader gives, or -1 if only reading can tell.
	count int64
	// The reader passes over the next skip changes, and ends after left more. Both count before the filter.
	skip, left int64

	// queue holds files whose live rows are the changes to read next, and own has their values of ownColumns.
	queue      []*snapshot.File
	own        map[*snapshot.File][]arrow.Array
	queuedRows int64
}

func (s *Source) newReader(fields []column.Field, where *expr.Unbound) (*reader, error) {
	r := &reader{scanner: s.svc.Scanner, fields: fields, positions: map[int32]int{}, count: s.rows, left: math.MaxInt64}
	r.own, r.query.ReadOnce = map[*snapshot.File][]arrow.Array{}, true
	if where != nil {
		if err := r.bind(where, s.schema.Fields()); err != nil {
			return nil, err
		}
		r.count = -1
	}
	for _, field := range slices.Concat(fields, r.rowFilter.Fields()) {
		if _, known := r.positions[field.ID]; !known && !isOwn(field) {
			r.positions[field.ID], r.query.Fields = len(r.query.Fields), append(r.query.Fields, field)
		}
	}
	return r, nil
}

func (r *reader) bind(where *expr.Unbound, all []column.Field) error {
	bind := func(tree *syntax.Node) (*predicate.Filter, error) {
		u := *where
		u.Tree = tree
		return u.Filter(all)
	}
	terms := map[**predicate.Filter][]*syntax.Node{}
	for _, term := range andedTerms(nil, where.Tree) {
		filter, err := bind(term)
		if err != nil {
			return err
		}
		into := &r.rowFilter
		if !slices.ContainsFunc(filter.Fields(), isOwn) {
			into = &r.query.Filter
		} else if !slices.ContainsFunc(filter.Fields(), func(f column.Field) bool { return !isOwn(f) }) {
			into = &r.ownFilter
		}
		*into, terms[into] = filter, append(terms[into], term)
	}
	for into, args := range terms {
		if len(args) > 1 {
			filter, err := bind(&syntax.Node{Kind: syntax.And, Offset: args[0].Offset, Args: args})
			if *into = filter; err != nil {
				return err
			}
		}
	}
	return nil
}

func andedTerms(terms []*syntax.Node, n *syntax.Node) []*syntax.Node {
	if n.Kind != syntax.And {
		return append(terms, n)
	}
	for _, arg := range n.Args {
		terms = andedTerms(terms, arg)
	}
	return terms
}

// keepPart limits the reader to one of several even shares of the changes. The shares follow each other.
func (r *reader) keepPart(index, parts, rows int64) {
	r.skip = rows * index / parts
	if r.left = rows*(index+1)/parts - r.skip; r.count >= 0 {
		r.count = r.left
	}
}

// enqueue adds the changes of the next version to those that wait to be read.
func (r *reader) enqueue(version *snapshot.Snapshot, net changes.Net) error {
	for kind, files := range net {
		if files = r.cut(files); len(files) == 0 {
			continue
		}
		own := ownValues(changes.Kind(kind), version)
		if r.ownFilter != nil {
			if matches, err := r.match(r.ownFilter, vec.Batch{Rows: 1}, own); err != nil {
				return err
			} else if len(matches) == 0 {
				continue
			}
		}
		for _, file := range files {
			file := new(*file) // The same entry may come again, as another kind.
			r.queue, r.own[file], r.queuedRows = append(r.queue, file), own, r.queuedRows+file.LiveRows()
		}
	}
	return nil
}

// full reports whether enough changes wait.
func (r *reader) full() bool { return r.queuedRows >= enoughRows }

// read passes the changes that wait to emit.
func (r *reader) read(ctx context.Context, emit func(vec.Batch) error) error {
	files, own := r.queue, r.own
	r.queue, r.own, r.queuedRows = nil, map[*snapshot.File][]arrow.Array{}, 0
	return r.scanner.RunByFile(ctx, slices.Values(files), r.query, func(file *snapshot.File, b vec.Batch) error {
		if r.rowFilter != nil {
			matches, err := r.match(r.rowFilter, b, own[file])
			if err != nil || len(matches) == 0 {
				return err
			}
			b = b.Take(matches)
		}
		return emit(r.pick(r.fields, b, own[file]))
	})
}

func (r *reader) match(filter *predicate.Filter, b vec.Batch, own []arrow.Array) ([]int32, error) {
	return filter.Select(vec.ColumnsOf(r.pick(filter.Fields(), b, own)), nil)
}

// pick returns some columns, from a batch of the scan and from the one row of the feed's own.
func (r *reader) pick(fields []column.Field, b vec.Batch, own []arrow.Array) vec.Batch {
	picked, repeat := vec.Batch{Rows: b.Rows, Columns: make([]arrow.Array, len(fields))}, make([]int32, b.Rows)
	for i, field := range fields {
		if isOwn(field) {
			picked.Columns[i] = vec.Take(own[field.ID-firstOwnID], repeat)
		} else {
			picked.Columns[i] = b.Columns[r.positions[field.ID]]
		}
	}
	return picked
}

// cut returns the rows of the files that are in the reader's share.
func (r *reader) cut(files []*snapshot.File) (kept []*snapshot.File) {
	for _, file := range files {
		rows := file.LiveRows()
		from := min(r.skip, rows)
		count := min(r.left, rows-from)
		if r.skip, r.left = r.skip-from, r.left-count; count == 0 {
			continue
		} else if count < rows {
			live, share := file.Live(), roaring.New()
			first, _ := live.Select(uint32(from)) // Both ranks are below rows.
			last, _ := live.Select(uint32(from + count - 1))
			share.AddRange(uint64(first), uint64(last)+1)
			file = file.Only(share)
		}
		kept = append(kept, file)
	}
	return kept
}
