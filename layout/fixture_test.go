package layout

import (
	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"flightd/internal/column"
	"flightd/internal/snapshot"
	"flightd/internal/value"
	"flightd/internal/vec"
	"flightd/skip"
)

const mib = 1 << 20

// A table is a snapshot of made-up files, with keys x and y from 0 to 999.
type table struct {
	*snapshot.Snapshot
	lastID snapshot.FileID
}

// A span is the least and greatest value of a key.
type span [2]int64

var wide = span{0, 999}

func newTable(keys ...column.Leaf) *table {
	schema := snapshot.NewSchema([]snapshot.Column{
		{ID: 0, Field: arrow.Field{Name: "x", Type: arrow.PrimitiveTypes.Int64}},
		{ID: 1, Field: arrow.Field{Name: "y", Type: arrow.PrimitiveTypes.Int64}},
	}, arrow.Metadata{})
	d := &snapshot.Definition{Schema: schema, ClusterBy: keys, Properties: snapshot.DefaultProperties()}
	d.Properties.TargetFileBytes = mib
	return &table{Snapshot: &snapshot.Snapshot{Definition: d}}
}

var x, y = column.Leaf{Column: 0}, column.Leaf{Column: 1}

func intValue(n int64) value.Value { return value.At(ints(n), 0) }

// add appends an unclustered file, with a row for every 32 bytes.
func (tb *table) add(bytes int64, spans ...span) *snapshot.File {
	tb.lastID++
	f := &snapshot.File{ID: tb.lastID, Rows: bytes / 32, Bytes: bytes, PlainBytes: 3 * bytes, Stats: &skip.Stats{Rows: bytes / 32}}
	f.Groups = int(max(1, f.Rows/maxGroupRows))
	for k, s := range append(spans, wide, wide)[:2] {
		f.Stats.Columns = append(f.Stats.Columns, skip.Bounds{Leaf: column.Leaf{Column: int32(k)}, Min: intValue(s[0]), Max: intValue(s[1])})
	}
	tb.Snapshot = tb.Apply(snapshot.Edit{Add: []*snapshot.File{f}})
	return f
}

// addRun appends a run that cuts a span of x, and all of y, into a square of files.
func (tb *table) addRun(side, fileBytes int64, xs span) []*snapshot.File {
	return tb.addGrid(side, side, fileBytes, xs, wide)
}

// addGrid appends a run of cube 1 that cuts a span of x into columns, and one of y into rows.
func (tb *table) addGrid(columns, rows, fileBytes int64, xs, ys span) (files []*snapshot.File) {
	run := uint64(tb.lastID + 1)
	part := func(s span, i, parts int64) span {
		return span{s[0] + (s[1]-s[0]+1)*i/parts, s[0] + (s[1]-s[0]+1)*(i+1)/parts - 1}
	}
	for i := range columns * rows {
		spans := []span{part(xs, i/rows, columns), part(ys, i%rows, rows)}
		f := tb.add(fileBytes, spans...)
		f.Cluster = &snapshot.Cluster{Keys: []column.Leaf{x, y}, Layout: snapshot.Tree, Cube: 1, Run: run, TargetBytes: mib}
		if tb.ClusterByAuto {
			f.Cluster.Layout = snapshot.Learned
		}
		for _, s := range spans {
			var sample []value.Value
			for tenth := range int64(10) {
				sample = append(sample, intValue(s[0]+(s[1]-s[0])*tenth/10))
			}
			f.Cluster.Quantiles = append(f.Cluster.Quantiles, Quantiles(sample))
		}
		files = append(files, f)
	}
	return files
}

func (tb *table) delete(f *snapshot.File, share float64) {
	rows := roaring.New()
	rows.AddRange(0, uint64(share*float64(f.Rows)))
	tb.Snapshot = tb.Apply(snapshot.Edit{Delete: map[snapshot.FileID]*roaring.Bitmap{f.ID: rows}})
}

func (tb *table) pick(r Request) Plan {
	r.Properties = tb.Properties
	return Pick(tb.Snapshot, r)
}

func ints(values ...int64) arrow.Array { return vec.NewFixed(arrow.PrimitiveTypes.Int64, nil, values) }

func texts(values ...string) arrow.Array {
	b := array.NewStringBuilder(memory.DefaultAllocator)
	b.AppendValues(values, nil)
	return b.NewArray()
}
