package conform_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/require"

	"flightd/internal/conform"
	"flightd/internal/conform/present"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/testgen"
	"flightd/internal/vec"
)

// flavour returns a random type whose plain form is t.
func flavour(rng *rand.Rand, t arrow.DataType) arrow.DataType {
	pick := func(choices ...arrow.DataType) arrow.DataType { return choices[rng.IntN(len(choices))] }
	child := func(name string, t arrow.DataType) arrow.Field { return field(name, flavour(rng, t), "note", name) }
	switch t := t.(type) {
	case *arrow.MapType:
		return arrow.MapOf(flavour(rng, t.KeyType()), flavour(rng, t.ItemType()))
	case *arrow.ListType:
		return pick(arrow.ListOfField(child("l", t.Elem())), arrow.LargeListOfField(child("element", t.Elem())))
	case *arrow.FixedSizeListType:
		return arrow.FixedSizeListOfField(t.Len(), child("", t.Elem()))
	case *arrow.StructType:
		fields := t.Fields()
		for i, f := range fields {
			fields[i] = child(f.Name, f.Type)
		}
		return arrow.StructOf(fields...)
	}
	switch types := arrow.BinaryTypes; t.ID() {
	case arrow.STRING:
		t = pick(t, types.LargeString, types.StringView)
	case arrow.BINARY:
		t = pick(t, types.LargeBinary, types.BinaryView)
	}
	index := pick(number.Int8, number.Uint8, number.Int16, number.Uint32, number.Int64)
	return pick(t, t, &arrow.DictionaryType{IndexType: index, ValueType: t})
}

// encoded returns a plain array's rows in a random flavour, as they arrive from a client.
func encoded(rng *rand.Rand, a arrow.Array) (*arrow.Schema, []arrow.RecordBatch) {
	columns := []snapshot.Column{{ID: 1, Field: field("x", flavour(rng, a.DataType()), "unit", "m")}}
	tb := table{schema: snapshot.NewSchema(columns, arrow.MetadataFrom(map[string]string{"source": "test"}))}
	for b := range (vec.Batch{Rows: a.Len(), Columns: []arrow.Array{a}}).Split(1+rng.IntN(30), 1<<20) {
		tb.batches = append(tb.batches, map[int32]arrow.Array{1: b.Columns[0]})
	}
	return tb.scan()
}

func TestEveryFlavourComesBackEqualAndAppendsToEveryOther(t *testing.T) {
	for i, plain := range testgen.PlainTypes() {
		t.Run(plain.String(), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(1, uint64(i)))
			for range 8 {
				first, second, third := testgen.Array(rng, plain, rng.IntN(40)), testgen.Array(rng, plain, 30), testgen.Array(rng, plain, 20)
				sent, records := encoded(rng, first)
				var tb table
				require.NoError(t, tb.upload(sent, records))
				got, back := tb.scan()
				require.Equal(t, sent.String(), got.String())
				require.True(t, sent.Equal(got))
				require.Equal(t, rows(first), rowsOf(back))

				sent, records = encoded(rng, second)
				for i, rec := range records {
					records = append(records, rec.NewSlice(rec.NumRows()/3, rec.NumRows()))
					records[i] = rec.NewSlice(0, rec.NumRows()/3)
				}
				require.NoError(t, tb.upload(sent, records))
				require.NoError(t, tb.put(batch("X", third)))
				_, back = tb.scan()
				require.ElementsMatch(t, rows(vec.Concat([]arrow.Array{first, second, third})), rowsOf(back))
			}
		})
	}
}

func TestAnyTypeIntoAnyOtherIsRefusedOrCastsBack(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 0))
	negativeZero := strings.NewReplacer("-0", "0")
	for _, from := range testgen.PlainTypes() {
		for _, to := range testgen.PlainTypes() {
			for range 3 {
				a := testgen.Array(rng, from, 1)
				there := tableOf(t, batch("x", vec.Nulls(to, 0)), batch("x", vec.Nulls(arrow.Null, 0)))
				if err := there.put(batch("x", a)); err != nil {
					require.ErrorIs(t, err, fault.ErrInvalid)
					require.Contains(t, err.Error(), "row 0")
					continue
				}
				if cast := there.batches[2][1]; from.ID() != arrow.NULL && from.ID() != arrow.STRING && to.ID() != arrow.STRING {
					back := tableOf(t, batch("x", vec.Nulls(from, 0)), batch("x", cast))
					require.Equal(t, negativeZero.Replace(rows(a)[0]), negativeZero.Replace(back.rows()[0]), "%s to %s", from, to)
				}
			}
		}
	}
}

// Damage to any buffer either goes unnoticed, and leaves sound arrays, or is refused.
func TestDamagedBatchesNeverPanicOrPass(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 0))
	var damage func(d arrow.ArrayData)
	damage = func(d arrow.ArrayData) {
		for i := range d.Buffers() {
			if b := vec.Buffer(d, i); len(b) > 0 && rng.IntN(3) == 0 {
				b[rng.IntN(len(b))] = byte(rng.Uint32())
			}
		}
		for _, child := range d.Children() {
			damage(child)
		}
		if d.DataType().ID() == arrow.DICTIONARY {
			damage(d.Dictionary())
		}
	}
	for _, plain := range testgen.PlainTypes() {
		for range 25 {
			_, records := encoded(rng, testgen.Array(rng, plain, 8))
			damage(records[0].Column(0).Data())
			var tb table
			if err := tb.put(records[0]); err != nil {
				require.True(t, errors.Is(err, fault.ErrInvalid), err)
				continue
			}
			require.NoError(t, array.Validate(tb.batches[0][1]))
			if !strings.Contains(plain.String(), "binary") {
				require.NotRegexp(t, `[^\\]\\x[89a-f]`, strings.Join(tb.rows(), ""), "a string is not UTF-8")
			}
			require.Equal(t, rows(tb.batches[0][1]), tb.rows())
		}
	}
}

func TestArrowIntegrationFiles(t *testing.T) {
	paths, _ := filepath.Glob("../../../shared/public-files/arrow/*.stream")
	if len(paths) == 0 {
		t.Skip("the Arrow project's test files are absent")
	}
	refused := map[string]string{
		"duplicate_fieldnames": `"ints" twice`,
		"list_view":            `column "lv"`,
		"nested_dictionary":    `column "list_dict"`,
		"run_end_encoded":      `column "ree16_int32"`,
		"union":                `column "sparse_1"`,
	}
	for _, path := range paths {
		name := strings.TrimSuffix(strings.TrimPrefix(filepath.Base(path), "generated_"), ".stream")
		t.Run(name, func(t *testing.T) {
			sent, records := decodeIPC(must(os.ReadFile(path)))
			var tb table
			err := tb.upload(sent, records)
			if reason, ok := refused[name]; ok {
				require.ErrorIs(t, err, fault.ErrInvalid)
				require.ErrorContains(t, err, reason)
				return
			}
			require.NoError(t, err)
			got, back := tb.scan()
			require.True(t, bytes.Equal(encodeIPC(sent, nil), encodeIPC(got, nil)), "%s\n%s", sent, got)
			require.Equal(t, rowsOf(records), rowsOf(back))
		})
	}
}

func TestMatchingTypesAreNotCopied(t *testing.T) {
	rec := batch("n", parse("int64", `[1, null]`), "s", parse("string", `["a", "b"]`))
	tb := tableOf(t, rec)
	in := must(conform.NewConverter(tb.schema, rec.Schema(), conform.Options{}))
	back := presented(present.New(tb.schema.Columns, tb.schema), must(in.Convert(rec)))
	for i, column := range rec.Columns() {
		require.Same(t, &vec.Buffer(column.Data(), 1+i)[0], &vec.Buffer(back[0].Column(i).Data(), 1+i)[0])
	}
	require.Same(t, tb.schema, in.Schema())
}
