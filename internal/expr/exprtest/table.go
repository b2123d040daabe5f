package exprtest

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"flightd/internal/column"
	"flightd/internal/testgen"
	"flightd/internal/vec"
)

// Table is a batch with its fields.
type Table struct {
	Fields []column.Field
	vec.Batch
}

// With returns the table with one more column.
func (t Table) With(name string, a arrow.Array) Table {
	t.Fields = append(t.Fields[:len(t.Fields):len(t.Fields)], column.Field{ID: int32(len(t.Fields) + 1), Name: name, Type: a.DataType()})
	t.Batch = vec.Batch{Rows: a.Len(), Columns: append(t.Columns[:len(t.Columns):len(t.Columns)], a)}
	return t
}

// Project returns the batch of some of the table's fields.
func (t Table) Project(fields []column.Field) vec.Batch {
	b := vec.Batch{Rows: t.Rows}
	for _, field := range fields {
		b.Columns = append(b.Columns, t.Columns[field.ID-1])
	}
	return b
}

// Random returns a table of up to three columns, of any plain types.
func Random(rng *rand.Rand, rows int) (t Table) {
	for i := range 1 + rng.IntN(3) {
		t = t.With(fmt.Sprintf("c%d", i), testgen.Array(rng, pick(rng, testgen.PlainTypes()...), rows))
	}
	return t
}

// Array returns the array of a JSON list.
func Array(t require.TestingT, typ arrow.DataType, values string) arrow.Array {
	a, _, err := array.FromJSON(memory.DefaultAllocator, typ, strings.NewReader(values))
	require.NoError(t, err)
	return a
}

// Check runs a property under rapid, so many times for each of its cases. The cases
// are the same in every run, unless -rapid.seed asks for others.
func Check(t *testing.T, times int, property func(*rapid.T, *rand.Rand)) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		require.NoError(t, seed.Set("1"))
	}
	rapid.Check(t, func(t *rapid.T) {
		seed := rapid.SliceOfN(rapid.Byte(), 32, 32).Draw(t, "seed")
		rng := rand.New(rand.NewChaCha8([32]byte(seed)))
		for range times {
			property(t, rng)
		}
	})
}
