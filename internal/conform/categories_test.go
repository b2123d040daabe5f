package conform_test

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/require"

	"flightd/internal/conform/evolve"
	"flightd/internal/fault"
	"flightd/internal/testgen"
	"flightd/internal/vec"
)

func codedAs(ordered bool, values arrow.Array, indices string) arrow.Array {
	t := &arrow.DictionaryType{IndexType: number.Int8, ValueType: values.DataType(), Ordered: ordered}
	return array.NewDictionaryArray(t, parse("int8", indices), values)
}

func coded(ordered bool, values, indices string) arrow.Array {
	return codedAs(ordered, parse("string", values), indices)
}

func numbered(n int) arrow.Array {
	values := make([]string, n)
	for i := range values {
		values[i] = strconv.Itoa(i)
	}
	return stringsOf(nil, values...)
}

func (tb *table) lastDictionary() string {
	_, records := tb.scan()
	return records[len(records)-1].Column(0).(*array.Dictionary).Dictionary().String()
}

func (tb *table) indexType() arrow.DataType {
	return tb.schema.Columns[0].Field.Type.(*arrow.DictionaryType).IndexType
}

func TestCategoriesKeepFirstSeenOrder(t *testing.T) {
	var tb table
	require.NoError(t, tb.put(batch("x", coded(false, `["z", "b"]`, `[1, null]`)), batch("x", coded(false, `["y", null, "y"]`, `[2, 1]`))))
	require.NoError(t, tb.put(batch("x", parse("large_string", `["a", "b"]`))))
	require.Equal(t, []string{`"b"`, "null", `"y"`, "null", `"a"`, `"b"`}, tb.rows())
	require.Equal(t, `["z" "b" "y" "a"]`, tb.lastDictionary())

	before := tb.schema
	require.NoError(t, tb.put(batch("x", coded(true, `["a", "z"]`, `[0]`))))
	require.Same(t, before, tb.schema)
}

func TestOrderedCategoriesInterleave(t *testing.T) {
	tb := tableOf(t, batch("x", coded(true, `["low", "high"]`, `[1]`)), batch("x", coded(true, `["none", "low", "mid", "high", "top"]`, `[2]`)))
	require.Equal(t, `["none" "low" "mid" "high" "top"]`, tb.lastDictionary())
	require.Equal(t, []string{`"high"`, `"mid"`}, tb.rows())

	err := tb.put(batch("x", coded(true, `["high", "low"]`, `[0]`)))
	require.ErrorIs(t, err, fault.ErrInvalid)
	require.ErrorContains(t, err, `column "x" is ordered with "low" before "high"`)
	require.NoError(t, tb.put(batch("x", coded(false, `["high", "low"]`, `[0]`))))
}

func TestCategoriesOfStructsAndOfOtherTypes(t *testing.T) {
	bins := parse(testgen.Struct("left", number.Float64, "right", number.Float64), `[{"left": 1, "right": 2}, {"left": 0, "right": 1}, {"right": 1}]`)
	sent := codedAs(true, bins, `[1, null, 2]`)
	_, back := tableOf(t, batch("x", sent)).scan()
	require.True(t, array.Equal(sent, back[0].Column(0)))

	tb := tableOf(t, batch("x", codedAs(false, parse("int64", `[7]`), `[0]`)), batch("x", codedAs(false, parse("double", `[0.5, 3]`), `[1]`)))
	require.Equal(t, `[7 3]`, tb.lastDictionary())
}

func TestIndicesWidenAndThenCategoriesEnd(t *testing.T) {
	tb := tableOf(t, batch("x", coded(false, `[]`, `[]`)), batch("x", numbered(128)))
	require.Equal(t, number.Int8, tb.indexType())
	require.NoError(t, tb.put(batch("x", numbered(129))))
	require.Equal(t, number.Int16, tb.indexType())
	many := batch("x", numbered(1<<16+1))
	require.NoError(t, tb.put(many))
	require.Equal(t, number.Int32, tb.indexType())
	require.Nil(t, tb.schema.Columns[0].Categories)
	require.Equal(t, rows(many.Column(0)), tb.rows()[128+129:])

	require.ErrorIs(t, tableOf(t, batch("x", coded(true, `[]`, `[]`))).put(many), fault.ErrExhausted)
}

func TestValuesOutsideTheCategoriesArePresented(t *testing.T) {
	tb := tableOf(t, batch("x", coded(true, `["b", "a"]`, `[]`)))
	tb.batches = []map[int32]arrow.Array{{1: parse("string", `["c", null, "a"]`)}}
	require.Equal(t, `["b" "a" "c"]`, tb.lastDictionary())

	all := vec.Concat([]arrow.Array{numbered(127), parse("string", `["a", null]`), numbered(300)})
	tb.batches = []map[int32]arrow.Array{{1: vec.Slice(all, 0, 129)}, {1: all}}
	require.Equal(t, append(rows(all)[:129], rows(all)...), tb.rows())
}

func TestNearlyEqualDictionariesAreBothSent(t *testing.T) {
	for _, values := range []arrow.Array{parse("double", `[1e-9, 2e-9]`), stringsOf(nil, "a", "a\x00")} {
		tb := tableOf(t, batch("x", codedAs(false, vec.Slice(values, 0, 0), `[]`)))
		tb.batches = []map[int32]arrow.Array{{1: vec.Slice(values, 0, 1)}, {1: vec.Slice(values, 1, 2)}}
		require.Equal(t, rows(values), tb.rows())
	}
}

func TestPolarsEnumsStayTrueToTheirMetadata(t *testing.T) {
	const key = "_PL_ENUM_VALUES2"
	values := coded(true, `["b", "a"]`, `[1]`)
	enum := field("x", values.DataType(), key, "1;b1;a")
	got, _ := tableOf(t, batch(enum, values), batch("x", coded(true, `["é;"]`, `[0]`))).scan()
	require.Equal(t, "1;b1;a3;é;", got.Field(0).Metadata.ToMap()[key])

	lists := array.MakeFromData(vec.NewData(arrow.ListOfField(enum), 1, nil, [][]byte{vec.Raw([]int32{0, 1})}, values.Data()))
	tb := tableOf(t, batch("x", lists), batch("x", parse(arrow.ListOf(text), `[["b"]]`)))
	_, back := tb.scan()
	require.True(t, array.Equal(lists, back[0].Column(0)))
	require.ErrorContains(t, tb.put(batch("x", parse(arrow.ListOf(text), `[["a"], ["c"]]`))), `row 1: "c" is not among`)
}

func TestMergeJoinsBothJobsChanges(t *testing.T) {
	column := func(arrays ...arrow.Array) *table {
		tb := tableOf(t)
		for _, a := range arrays {
			require.NoError(t, tb.put(batch("x", a)))
		}
		return tb
	}
	base, empty := coded(false, `["a"]`, `[0]`), parse("null", `[]`)
	merged, changed, err := evolve.Merge(column(base, numbered(100)).schema.Columns[0], column(base, vec.Slice(numbered(200), 100, 200)).schema.Columns[0])
	require.NoError(t, err)
	require.True(t, changed)
	require.Equal(t, append([]string{`"a"`}, rows(numbered(200))...), rows(merged.Categories))
	require.Equal(t, number.Int16, merged.Field.Type.(*arrow.DictionaryType).IndexType)

	left, right := testgen.Struct("a", text, "b", arrow.Null), testgen.Struct("a", arrow.Null, "b", number.Int8)
	for _, c := range []struct {
		current, written arrow.Array
		want             arrow.DataType
	}{
		{base, base, base.DataType()},
		{empty, base, base.DataType()},
		{base, empty, base.DataType()},
		{parse("int64", `[]`), parse("int8", `[]`), number.Int64},
		{parse("int8", `[]`), parse("int64", `[]`), number.Int64},
		{parse(left, `[]`), parse(right, `[]`), testgen.Struct("a", text, "b", number.Int8)},
		{parse("int64", `[]`), parse("double", `[]`), nil},
	} {
		current := column(c.current).schema.Columns[0]
		current.Field.Name = "renamed"
		merged, changed, err := evolve.Merge(current, column(c.written).schema.Columns[0])
		if c.want == nil {
			require.ErrorIs(t, err, fault.ErrConflict)
			continue
		}
		require.NoError(t, err)
		require.True(t, field("renamed", c.want).Equal(merged.Field), merged.Field)
		require.Equal(t, !arrow.TypeEqual(c.want, c.current.DataType()), changed)
	}
}

func TestEveryEncodingCanStandBesideNearlyEqualDictionaries(t *testing.T) {
	rng := rand.New(rand.NewPCG(4, 0))
	for _, plain := range testgen.PlainTypes() {
		_, others := encoded(rng, testgen.Array(rng, plain, 1))
		var sent []arrow.RecordBatch
		for _, values := range []string{`[1e-9]`, `[2e-9]`} {
			sent = append(sent, batch("x", codedAs(false, parse("double", values), `[0]`), "y", others[0].Column(0)))
		}
		_, back := decodeIPC(encodeIPC(sent[0].Schema(), sent))
		require.Equal(t, rowsOf(sent), rowsOf(back), plain)
	}
}
