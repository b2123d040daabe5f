package sql

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"flightd/internal/fault"
	"flightd/internal/vec"
)

const (
	// maxTicketBytes bounds the outcome that a ticket carries for a statement that only reads. A larger
	// one is left out, and DoGet runs the statement again.
	maxTicketBytes = 64 << 10
	// maxBatchBytes is the JSON that goes into one batch, which keeps a message under 4 MiB.
	maxBatchBytes = 1 << 20
)

// form names a way to show an outcome as a table.
type form string

const (
	written      form = "write"
	merged       form = "merge"
	optimized    form = "optimize"
	vacuumed     form = "vacuum"
	explained    form = "explain"
	settings     form = "settings"
	propertyList form = "properties"
	tableList    form = "tables"
	schemaList   form = "schemas"
	columnList   form = "columns"
	detail       form = "detail"
	history      form = "history"
	clustering   form = "clustering"
)

// countsRows reports whether the outcome is a version and counts of rows.
func (f form) countsRows() bool { return f == written || f == merged }

// forms gives each form its columns, which are keys of the outcome. With a list, there is a row
// for each item under that key.
var forms = map[form]struct {
	list   string
	schema *arrow.Schema
}{
	written:   {"", columns("version rows replayed:bool")},
	merged:    {"", columns("version rows inserted updated deleted replayed:bool")},
	optimized: {"", columns("version files_removed files_added bytes_removed bytes_added rows_rewritten reasons:texts replayed:bool")},
	vacuumed:  {"", columns("files_deleted bytes_deleted oldest_version held_back:bool")},
	explained: {"", columns("files_total files_read row_groups_total row_groups_read rows_total rows_in_files_read rows_read bytes_read " +
		"row_groups_from_statistics rows_from_statistics")},
	settings:     {"settings", columns("property:text value:text")},
	propertyList: {"properties", columns("key:text value:text")},
	tableList:    {"tables", columns("schema:text name:text rows bytes")},
	schemaList:   {"schemas", columns("schema:text")},
	columnList:   {"columns", columns("name:text type:text nullable:bool comment:text")},
	detail: {"", columns("table:text version rows files bytes cluster_by:texts partition_by:texts properties:text delta_location:text comment:text " +
		"cluster_by_auto:bool learned:text")},
	history: {"commits", columns("version time:time operation:text note:text rows_added rows_removed files_added files_removed")},
	clustering: {"columns", columns("column_name:text status:text num_files num_files_with_stats avg_coverage_pct:float avg_depth:float " +
		"max_depth overlap_ratio:float skipping_effectiveness:float ideal_depth:float unclustered_bytes deleted_rows recommended:text")},
}

// columns reads a list of names, each with a type unless it is an integer.
func columns(list string) *arrow.Schema {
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
	Form    form            `json:"form"`
	Outcome json.RawMessage `json:"outcome"`
}

func (c *call) report(outcome any) (*Result, error) {
	text, err := json.Marshal(outcome)
	if err != nil {
		return nil, err
	}
	report := &Report{c.form, text}
	ticket := Ticket{Report: report}
	if len(text) > maxTicketBytes && !c.writes() {
		ticket = Ticket{SQL: c.text, Options: c.Options}
	}
	rows, err := report.rows()
	result := &Result{Stream: rows, Close: func() {}, Outcome: outcome, Ticket: ticket, Rows: -1, Changed: changed(outcome)}
	if _, sets := c.command.(setting); sets {
		result.Settings = c.Settings
	}
	return result, err
}

type object = map[string]json.RawMessage

func (r *Report) rows() (vec.Stream, error) {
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

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
