// Package report shows the outcome of a statement other than SELECT as a table.
package report

import (
	"encoding/json"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"flightd/internal/fault"
	"flightd/internal/vec"
)

// maxBatchBytes is the JSON that goes into one batch, which keeps a message under 4 MiB.
const maxBatchBytes = 1 << 20

// Form names a way to show an outcome as a table.
type Form string

// The forms.
const (
	Written      Form = "write"
	Merged       Form = "merge"
	Optimized    Form = "optimize"
	Vacuumed     Form = "vacuum"
	Explained    Form = "explain"
	Settings     Form = "settings"
	PropertyList Form = "properties"
	TableList    Form = "tables"
	SchemaList   Form = "schemas"
	ColumnList   Form = "columns"
	Detail       Form = "detail"
	History      Form = "history"
	Clustering   Form = "clustering"
)

// CountsRows reports whether the outcome is a version and counts of rows.
func (f Form) CountsRows() bool { return f == Written || f == Merged }

// Schema returns the form's columns, or nil for the zero Form.
func (f Form) Schema() *arrow.Schema { return forms[f].schema }

// forms gives each form its columns, which are keys of the outcome. With a list, there is a row
// for each item under that key.
var forms = map[Form]struct {
	list   string
	schema *arrow.Schema
}{
	Written:   {"", Columns("version rows replayed:bool")},
	Merged:    {"", Columns("version rows inserted updated deleted replayed:bool")},
	Optimized: {"", Columns("version files_removed files_added bytes_removed bytes_added rows_rewritten reasons:texts replayed:bool")},
	Vacuumed:  {"", Columns("files_deleted bytes_deleted oldest_version held_back:bool")},
	Explained: {"", Columns("files_total files_read row_groups_total row_groups_read rows_total rows_in_files_read rows_read bytes_read " +
		"row_groups_from_statistics rows_from_statistics")},
	Settings:     {"settings", Columns("property:text value:text")},
	PropertyList: {"properties", Columns("key:text value:text")},
	TableList:    {"tables", Columns("schema:text name:text rows bytes")},
	SchemaList:   {"schemas", Columns("schema:text")},
	ColumnList:   {"columns", Columns("name:text type:text nullable:bool comment:text")},
	Detail: {"", Columns("table:text version rows files bytes cluster_by:texts partition_by:texts properties:text delta_location:text comment:text " +
		"cluster_by_auto:bool learned:text indexes:text")},
	History: {"commits", Columns("version time:time operation:text note:text rows_added rows_removed files_added files_removed")},
	Clustering: {"columns", Columns("column_name:text status:text num_files num_files_with_stats avg_coverage_pct:float avg_depth:float " +
		"max_depth overlap_ratio:float skipping_effectiveness:float ideal_depth:float unclustered_bytes deleted_rows recommended:text")},
}

// Columns reads a list of names, each with a type unless it is an integer.
func Columns(list string) *arrow.Schema {
	types := map[string]arrow.DataType{
		"": arrow.PrimitiveTypes.Int64, "float": arrow.PrimitiveTypes.Float64, "bool": arrow.FixedWidthTypes.Boolean,
		"text": arrow.BinaryTypes.String, "texts": arrow.ListOf(arrow.BinaryTypes.String), "time": arrow.FixedWidthTypes.Timestamp_ns,
	}
	var fields []arrow.Field
	for column := range strings.FieldsSeq(list) {
		name, kind, _ := strings.Cut(column, ":")
		fields = append(fields, arrow.Field{Name: name, Type: types[kind], Nullable: true})
	}
	return arrow.NewSchema(fields, nil)
}

// Report is the outcome of a statement other than SELECT, in a shape that a ticket can carry.
type Report struct {
	Form    Form            `json:"form"`
	Outcome json.RawMessage `json:"outcome"`
}

type object = map[string]json.RawMessage

// Rows returns the table.
func (r *Report) Rows() (vec.Stream, error) {
	f, known := forms[r.Form]
	if !known {
		return vec.Stream{}, errBadReport
	}
	return vec.Stream{Schema: f.schema, Each: func(yield func(arrow.RecordBatch) error) error {
		whole, rows := object{"replayed": []byte("false")}, []object{nil}
		if json.Unmarshal(r.Outcome, &whole) != nil || f.list != "" && json.Unmarshal(whole[f.list], &rows) != nil {
			return errBadReport
		}
		for i, own := range rows {
			rows[i] = object{}
			for _, field := range f.schema.Fields() {
				value, has := own[field.Name]
				if !has {
					value = whole[field.Name]
				}
				if field.Type.ID() == arrow.STRING {
					value = asString(value)
				}
				rows[i][field.Name] = value
			}
		}
		return Tabulate(f.schema, rows).Each(yield)
	}}, nil
}

var errBadReport = fault.Invalid(`the ticket's "report" is not one that the server made`)

// asString turns JSON that is neither a string nor null into a string of itself.
func asString(value json.RawMessage) json.RawMessage {
	if len(value) > 0 && json.Unmarshal(value, new(string)) != nil {
		value, _ = json.Marshal(string(value)) // A string always encodes.
	}
	return value
}

// Tabulate shows small values as rows, through their JSON. There is always at least one batch.
func Tabulate[T any](schema *arrow.Schema, rows []T) vec.Stream {
	return vec.Stream{Schema: schema, Each: func(yield func(arrow.RecordBatch) error) error {
		builder, size := array.NewRecordBuilder(memory.DefaultAllocator, schema), 0
		for _, row := range rows {
			text, err := json.Marshal(row)
			if err == nil && size > 0 && size+len(text) > maxBatchBytes {
				size, err = 0, yield(builder.NewRecordBatch())
			}
			if err != nil {
				return err
			}
			if err := builder.UnmarshalJSON(text); err != nil {
				return fault.Invalid("a row does not fit its result: %v", err)
			}
			size += len(text)
		}
		return yield(builder.NewRecordBatch())
	}}
}
