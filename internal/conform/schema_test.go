package conform_test

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/require"

	"flightd/internal/conform/evolve"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/testgen"
)

func physicalNames(s *snapshot.Schema) (names []string) {
	for _, column := range s.Columns {
		names = append(names, column.Physical)
	}
	return names
}

func TestTypesThatCannotBeStoredAreRefusedByName(t *testing.T) {
	deep := arrow.DataType(text)
	for range 32 {
		deep = arrow.ListOf(deep)
	}
	for _, dtype := range []arrow.DataType{
		deep, arrow.FixedSizeListOf(1<<30, arrow.StructOf()), testgen.Struct("a", text, "a", text),
		arrow.RunEndEncodedOf(number.Int32, text), arrow.ListViewOf(text), arrow.SparseUnionOf(nil, nil),
		&arrow.DictionaryType{IndexType: number.Int8, ValueType: arrow.ListOf(text)},
		arrow.ListOf(&arrow.DictionaryType{IndexType: number.Int8, ValueType: text, Ordered: true}),
		&arrow.Decimal128Type{Precision: 5, Scale: -2}, &arrow.Decimal32Type{Precision: 10},
		&arrow.FixedSizeBinaryType{}, arrow.FixedSizeListOf(0, text), arrow.FixedSizeListOf(1<<30, text),
	} {
		_, err := evolve.NewSchema(schemaOf(field("ok", text), field("odd", dtype)), new(table).newID)
		require.ErrorIs(t, err, fault.ErrInvalid, dtype)
		require.ErrorContains(t, err, `column "odd"`)
	}
	require.ErrorContains(t, new(table).upload(schemaOf(), nil), "no columns")
}

func TestColumnsMatchByName(t *testing.T) {
	one, two := parse("int8", `[1]`), parse("int8", `[2]`)
	tb := tableOf(t, batch("id", one, "ID", two, "price", one), batch("PRICE", two, "Id", one, "id", two), batch("ID", one))
	require.Equal(t, []string{"1 | 2 | 1", "2 | 1 | 2", "null | 1 | null"}, tb.rows())
	require.Equal(t, []string{"id", "ID__c2", "price"}, physicalNames(tb.schema))

	require.ErrorContains(t, tb.put(batch("Id", one)), `"Id" could mean "id" or "ID"`)
	require.ErrorContains(t, tb.put(batch("Price", one, "PRICE", one)), `both "Price" and "PRICE"`)
	err := tb.put(batch("prise", one))
	require.ErrorIs(t, err, fault.ErrInvalid)
	require.ErrorContains(t, err, `did you mean "price"? To add it to the table, set "add_columns"`)

	tb.options.AddColumns = true
	require.NoError(t, tb.put(batch(arrow.Field{Name: "new", Type: number.Int8}, two)))
	require.Equal(t, "1 | 2 | 1 | null", tb.rows()[0])
	require.True(t, tb.schema.Columns[3].Field.Nullable)
}

func TestNotNullIsEnforced(t *testing.T) {
	required := arrow.Field{Name: "id", Type: number.Int8}
	one, lists := parse("int8", `[1]`), arrow.ListOfNonNullable(number.Int8)
	tb := tableOf(t, batch(required, one, "l", parse(lists, `[null]`)), batch("id", one))
	require.ErrorContains(t, tb.put(batch("id", parse("int8", `[1, null]`))), `column "id", row 1: the value is null`)
	require.ErrorContains(t, tb.put(batch("id", one, "l", parse(arrow.ListOf(number.Int8), `[[1, null]]`))), `column "l", row 0`)
	require.ErrorContains(t, tb.put(batch("l", parse(lists, `[null]`))), `column "id" is missing`)
}

func TestNullColumnsAdoptTheFirstRealType(t *testing.T) {
	tb := tableOf(t,
		batch("x", parse("null", `[null]`), "l", parse(arrow.ListOf(arrow.Null), `[[null]]`)),
		batch("x", parse("double", `[0.5]`), "l", parse(arrow.LargeListOf(text), `[["a"]]`)),
		batch("x", parse("int64", `[2]`), "l", parse("null", `[null]`)))
	require.Equal(t, []string{"null | [null]", `0.5 | ["a"]`, "2 | null"}, tb.rows())
	require.True(t, schemaOf(field("x", number.Float64), field("l", arrow.ListOf(text))).Equal(tb.schema.Arrow()))
}

func TestMapsStaySortedOnlyIfAllAre(t *testing.T) {
	sorted := arrow.MapOf(text, text)
	sorted.KeysSorted = true
	tb := tableOf(t, batch("m", parse(sorted, `[]`)))
	require.True(t, arrow.TypeEqual(sorted, tb.schema.Columns[0].Field.Type))
	require.NoError(t, tb.put(batch("m", parse(arrow.MapOf(text, text), `[]`))))
	require.False(t, tb.schema.Columns[0].Field.Type.(*arrow.MapType).KeysSorted)
}

func TestExtensionTypesTravelAsMetadata(t *testing.T) {
	extension := func(t arrow.DataType, name, parameters string) arrow.Field {
		return field("x", t, "ARROW:extension:name", name, "ARROW:extension:metadata", parameters)
	}
	json := extension(text, "arrow.json", "")
	got, _ := tableOf(t, batch(json, parse("string", `["{}"]`))).scan()
	require.True(t, json.Equal(got.Field(0)))

	one := parse("int64", `[1]`)
	period := func(parameters string) arrow.RecordBatch {
		return batch(extension(number.Int64, "pandas.period", parameters), one)
	}
	tb := tableOf(t, period(`{"freq": "M"}`), period(`{"freq":"M"}`), batch("x", one))
	categorical := codedAs(true, one, `[0]`)
	got, _ = tableOf(t, batch(extension(categorical.DataType(), "pandas.period", ""), categorical)).scan()
	require.Equal(t, number.Int64, got.Field(0).Type)
	require.ErrorContains(t, tb.put(period(`{"freq": "D"}`)), `"x" has the extension type pandas.period{"freq":"D"}`)
}

func TestPhysicalNamesOfDroppedColumnsAreNotReused(t *testing.T) {
	tb := tableOf(t, batch("a", array.NewNull(0), "", array.NewNull(0)))
	grown := must(evolve.AddColumns(tb.schema, []arrow.Field{field("b", text)}, tb.newID))
	require.Equal(t, []string{"a", "__c2", "b"}, physicalNames(grown))
	dropped := snapshot.NewSchema(grown.Columns[:2], grown.Metadata)
	require.Equal(t, "b__c4", must(evolve.AddColumns(dropped, []arrow.Field{field("b", text)}, tb.newID)).Columns[2].Physical)

	_, err := evolve.AddColumns(grown, []arrow.Field{field("b", text)}, tb.newID)
	require.ErrorIs(t, err, fault.ErrInvalid)
}

func TestReplaceKeepsTheIDsOfLikeColumns(t *testing.T) {
	tb := tableOf(t, batch("s", parse("string", `[]`), "n", parse("int8", `[]`)))
	replaced := must(evolve.Replace(tb.schema, schemaOf(field("S", text), field("n", text), field("s", arrow.BinaryTypes.StringView)), tb.newID))
	require.Equal(t, []string{"S__c3", "n", "s"}, physicalNames(replaced))
	require.Equal(t, []int32{3, 4, 1}, []int32{replaced.Columns[0].ID, replaced.Columns[1].ID, replaced.Columns[2].ID})
}

func TestWidenColumnKeepsItsEncoding(t *testing.T) {
	column := tableOf(t, batch("x", codedAs(false, parse("int8", `[5]`), `[0]`))).schema.Columns[0]
	wide := must(evolve.WidenColumn(column, number.Int64))
	require.Equal(t, number.Int64, wide.Field.Type.(*arrow.DictionaryType).ValueType)
	require.True(t, array.Equal(parse("int64", `[5]`), wide.Categories))
	_, err := evolve.WidenColumn(wide, number.Int32)
	require.ErrorIs(t, err, fault.ErrInvalid)
}
