package conform_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/require"

	"flightd/internal/conform/evolve"
	"flightd/internal/conform/present"
	"flightd/internal/snapshot"
)

// frameJSON returns pandas metadata. Each column is given as name:dtype.
func frameJSON(index, labels string, columns ...string) string {
	var described []string
	for _, column := range columns {
		fieldName, dtype, _ := strings.Cut(column, ":")
		name := `"` + fieldName + `"`
		if fieldName == "__index_level_0__" {
			name = "null"
		}
		described = append(described, fmt.Sprintf(`{"name": %s, "field_name": %q, "pandas_type": "object", "numpy_type": %q, "metadata": null}`, name, fieldName, dtype))
	}
	return fmt.Sprintf(`{"index_columns": [%s], "column_indexes": [%s], "columns": [%s]}`, index, labels, strings.Join(described, ","))
}

func fromPandas(frame string, namesAndArrays ...any) arrow.RecordBatch {
	rec := batch(namesAndArrays...)
	metadata := arrow.MetadataFrom(map[string]string{"pandas": frame})
	return array.NewRecordBatch(arrow.NewSchema(rec.Schema().Fields(), &metadata), rec.Columns(), -1)
}

func (tb *table) frameOf(columns ...snapshot.Column) string {
	return present.New(columns, tb.schema).Schema().Metadata().ToMap()["pandas"]
}

func TestRowNumbersAreNotData(t *testing.T) {
	values, index := parse("int64", `[7]`), "__index_level_0__"
	whole := fromPandas(frameJSON(`{"kind": "range", "name": null, "start": 5, "stop": 6, "step": 1}`, "", "x:Int64"), "x", values)
	filtered := fromPandas(frameJSON(`"`+index+`"`, "", "x:Int64", index+":int64"), "x", values, index, values)
	for _, tb := range []*table{tableOf(t, whole, filtered), tableOf(t, filtered, whole)} {
		require.Equal(t, []string{"7", "7"}, tb.rows())
		require.JSONEq(t, frameJSON("", "", "x:Int64"), tb.frameOf(tb.schema.Columns...))
	}

	frame := frameJSON(`"`+index+`"`, "", "x:Int64", index+":str")
	tb := tableOf(t, fromPandas(frame, "x", values, index, parse("string", `["a"]`)))
	require.JSONEq(t, frame, tb.frameOf(tb.schema.Columns...))
}

func TestNamedRangeIndexIsData(t *testing.T) {
	rec := fromPandas(frameJSON(`{"kind": "range", "name": "id", "start": 9, "stop": 2, "step": -2}`, "", "x:int8"), "x", parse("int8", `[1, 2]`))
	var tb table
	require.NoError(t, tb.put(rec, rec))
	require.Equal(t, []string{"1 | 9", "2 | 7", "1 | 5", "2 | 3"}, tb.rows())
	require.Contains(t, tb.frameOf(tb.schema.Columns...), `"index_columns":["id"]`)
	require.ErrorContains(t, tb.put(rec), "reset_index")
	require.ErrorContains(t, tb.put(rec, rec, rec), "reset_index")
}

func TestFrameFollowsTheColumns(t *testing.T) {
	const labels = `{"name": null, "pandas_type": "int64", "numpy_type": "int64"}`
	one := parse("int8", `[1]`)
	tb := tableOf(t,
		fromPandas(frameJSON(`"k"`, labels, "0:Int8", "1:object", "k:int8"), "0", one, "1", parse("null", `[null]`), "k", one),
		fromPandas(frameJSON("", labels, "1:Int8"), "1", one))
	columns := slices.Clone(tb.schema.Columns)
	require.JSONEq(t, frameJSON(`"k"`, labels, "0:Int8", "1:Int8", "k:int8"), tb.frameOf(columns...))
	require.JSONEq(t, frameJSON("", labels, "1:Int8"), tb.frameOf(columns[1]))

	columns[0] = must(evolve.WidenColumn(columns[0], number.Int64))
	columns[0].Field.Name, columns[2].Field.Name = "k", "key"
	require.JSONEq(t, frameJSON(`"key"`, "", "k:Int64", "key:int8"), tb.frameOf(columns[0], columns[2]))
}
