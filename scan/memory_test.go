package scan

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"flightd/internal/budget"
	"flightd/internal/column"
	"flightd/internal/datafile"
	"flightd/internal/expr"
	"flightd/internal/fault"
	"flightd/internal/predicate"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/internal/vec"
)

var textSchema = snapshot.NewSchema([]snapshot.Column{
	schema.Columns[0],
	{ID: 2, Physical: "text", Field: arrow.Field{Name: "text", Type: arrow.BinaryTypes.String}},
}, arrow.Metadata{})

// texts returns a table with a row group of each size, which takes almost no room in its file.
// n counts the 100 rows of each.
func texts(t *testing.T, groupBytes ...int) (store.Store, *snapshot.Snapshot) {
	st := store.NewDisk(t.TempDir())
	w, err := datafile.Create(t.Context(), st, 1, 1, textSchema.Columns)
	require.NoError(t, err)
	for _, bytes := range groupBytes {
		numbers, text := array.NewInt64Builder(memory.DefaultAllocator), array.NewStringBuilder(memory.DefaultAllocator)
		text.AppendValues(slices.Repeat([]string{strings.Repeat("x", bytes/100)}, 100), nil)
		for n := range int64(100) {
			numbers.Append(n)
		}
		require.NoError(t, w.WriteGroup(vec.Batch{Rows: 100, Columns: []arrow.Array{numbers.NewArray(), text.NewArray()}}))
	}
	file, err := w.Finish()
	require.NoError(t, err)
	return st, new(snapshot.Snapshot).Apply(snapshot.Edit{Definition: &snapshot.Definition{Schema: textSchema}, Add: []*snapshot.File{file}})
}

func textFilter(t *testing.T, text string) *predicate.Filter {
	filter, err := expr.ParseFilter(text, nil, textSchema.Fields())
	require.NoError(t, err)
	return filter
}

func TestReadersReserveWhatTheyHoldAndTakeTurns(t *testing.T) {
	const readers, large = 12, 6_000_000
	st, table := texts(t, 100, large, 100, 100, large)
	b := budget.New(budget.MinBytes)
	b.AdmissionTimeout = time.Hour
	s := New(st, b, 0)
	var crowd errgroup.Group
	var rows atomic.Int64
	for range readers {
		crowd.Go(func() error {
			ctx, end := b.Calls.ForCall(t.Context())
			defer end()
			return s.Run(ctx, table.Files(), Query{Fields: textSchema.Fields()[1:]}, func(batch vec.Batch) error {
				if held, used := b.Calls.HeldBy(ctx), b.Calls.Used(); held < batch.Bytes() || used > b.Calls.Size()+3*large {
					t.Errorf("a batch has %d bytes, its reader holds %d, and all of them %d", batch.Bytes(), held, used)
				}
				rows.Add(int64(batch.Rows))
				return nil
			})
		})
	}
	require.NoError(t, crowd.Wait())
	require.EqualValues(t, readers*500, rows.Load())
	require.Zero(t, b.Calls.Used())
}

func TestMatchingReservesTheColumnsOfItsFilter(t *testing.T) {
	st, table := texts(t, 100, 6_000_000)
	b := budget.New(budget.MinBytes)
	var free []int64
	b.Watch(func(bytes int64) { free = append(free, bytes) })
	matches, err := New(st, b, 0).Matcher(textFilter(t, "text LIKE '%x'")).Match(t.Context(), table.Files())
	require.NoError(t, err)
	require.EqualValues(t, 200, matches.Rows())
	require.Greater(t, slices.Max(free)-slices.Min(free), int64(6_000_000))
}

func TestAFewRowsDoNotKeepTheirRowGroupInMemory(t *testing.T) {
	st, table := texts(t, 1_000_000)
	q := Query{Fields: textSchema.Fields(), Filter: textFilter(t, "n = 7")}
	var buffered []int
	require.NoError(t, New(st, budget.New(1<<30), 1<<28).Run(t.Context(), table.Files(), q, func(b vec.Batch) error {
		buffered = append(buffered, len(vec.Buffer(b.Columns[1].Data(), 2)))
		return nil
	}))
	require.Equal(t, []int{10_000}, buffered)
}

func TestARowGroupOverHalfOfTheMemoryIsRefusedAndTheAdviceWorks(t *testing.T) {
	st, table := texts(t, 64<<20)
	run := func(memoryBytes int64, fields []column.Field) error {
		return New(st, budget.New(memoryBytes), 0).Run(t.Context(), table.Files(), Query{Fields: fields}, func(vec.Batch) error { return nil })
	}
	err := run(budget.MinBytes, textSchema.Fields())
	require.ErrorIs(t, err, fault.ErrExhausted)
	require.ErrorContains(t, err, "read fewer columns, or give the server more")
	require.NoError(t, run(budget.MinBytes, textSchema.Fields()[:1]))
	require.NoError(t, run(2*budget.MinBytes, textSchema.Fields()))
}
