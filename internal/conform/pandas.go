package conform

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/snapshot"
	"flightd/internal/vec"
)

const pandasKey = "pandas"

// frame is the schema metadata from which to_pandas() restores a DataFrame's dtypes, index and
// column labels. A nil frame stands for none, and its methods work.
type frame struct {
	// Index lists the index's levels: each a column's name, or a range.
	Index []json.RawMessage `json:"index_columns"`
	// Labels gives the types to parse the columns' names into.
	Labels     []json.RawMessage `json:"column_indexes"`
	Columns    []frameColumn     `json:"columns"`
	Attributes json.RawMessage   `json:"attributes,omitempty"`
	Creator    json.RawMessage   `json:"creator,omitempty"`
	Version    json.RawMessage   `json:"pandas_version,omitempty"`
}

type frameColumn struct {
	Name       *string         `json:"name"`
	Field      string          `json:"field_name"`
	PandasType string          `json:"pandas_type"`
	NumpyType  string          `json:"numpy_type"`
	Metadata   json.RawMessage `json:"metadata"`
	// A stored entry also has its column's id and plain type, so that a scan can tell when the
	// column has been renamed, dropped or widened since.
	ID   int32  `json:"flightd_id,omitempty"`
	Type string `json:"flightd_type,omitempty"`
}

func readFrame(metadata arrow.Metadata) *frame {
	text, ok := metadata.GetValue(pandasKey)
	var f frame
	if !ok || json.Unmarshal([]byte(text), &f) != nil {
		return nil
	}
	return &f
}

// writeTo replaces the frame in metadata. One that could not be read is removed.
func (f *frame) writeTo(metadata arrow.Metadata) arrow.Metadata {
	var text []byte
	if f != nil {
		// pyarrow needs lists, not nulls.
		f.Index, f.Labels = append([]json.RawMessage{}, f.Index...), append([]json.RawMessage{}, f.Labels...)
		f.Columns = append([]frameColumn{}, f.Columns...)
		text, _ = json.Marshal(f) // Every part came from valid JSON.
	}
	return withKey(metadata, pandasKey, string(text))
}

// entries returns the frame's entries for the given columns, which are keyed by the names sent.
func (f *frame) entries(columns map[string]snapshot.Column) (bound []frameColumn) {
	for _, entry := range f.Columns {
		if column, ok := columns[entry.Field]; ok {
			entry.ID, entry.Type = column.ID, column.Plain().Type.String()
			bound = append(bound, entry)
		}
	}
	return bound
}

// renameIndex keeps the levels of the index that are among the columns of newNames.
func (f *frame) renameIndex(newNames map[string]string) {
	var kept []json.RawMessage
	for _, level := range f.Index {
		var name string
		if json.Unmarshal(level, &name) != nil {
			continue
		}
		if renamed, ok := newNames[name]; ok {
			kept = append(kept, jsonString(renamed))
		}
	}
	f.Index = kept
}

func jsonString(text string) json.RawMessage {
	quoted, _ := json.Marshal(text) // A string always marshals.
	return quoted
}

// store returns the metadata of a new table that has these columns.
func (f *frame) store(metadata arrow.Metadata, columns []snapshot.Column) arrow.Metadata {
	if f == nil {
		return f.writeTo(metadata)
	}
	byName, same := map[string]snapshot.Column{}, map[string]string{}
	for _, column := range columns {
		byName[column.Field.Name] = column
	}
	stored := *f
	if r := f.labels(); r != nil && !slices.ContainsFunc(f.Columns, func(c frameColumn) bool { return c.Field == r.Name }) {
		stored.Index = []json.RawMessage{jsonString(r.Name)}
		stored.Columns = append(slices.Clip(f.Columns), frameColumn{Name: &r.Name, Field: r.Name, PandasType: "int64", NumpyType: "int64"})
	}
	stored.Columns = stored.entries(byName)
	for _, entry := range stored.Columns {
		same[entry.Field] = entry.Field
	}
	stored.renameIndex(same)
	return stored.writeTo(metadata)
}

// lend returns a table's metadata with f's entries for the columns that took their type from f.
func (f *frame) lend(metadata arrow.Metadata, columns map[string]snapshot.Column) arrow.Metadata {
	if f == nil || len(columns) == 0 {
		return metadata
	}
	stored := readFrame(metadata)
	if stored == nil {
		stored = &frame{}
	}
	if !slices.EqualFunc(stored.Labels, f.Labels, sameJSON) {
		stored.Labels = nil
	}
	for _, entry := range f.entries(columns) {
		if i := slices.IndexFunc(stored.Columns, func(c frameColumn) bool { return c.ID == entry.ID }); i >= 0 {
			entry.Name, entry.Field = stored.Columns[i].Name, stored.Columns[i].Field
			stored.Columns[i] = entry
		} else if !slices.ContainsFunc(stored.Columns, func(c frameColumn) bool { return c.Field == entry.Field }) {
			entry.Name = &entry.Field // It joins as a column, even if it was sent as the index.
			stored.Columns = append(stored.Columns, entry)
		}
	}
	return stored.writeTo(metadata)
}

func sameJSON(a, b json.RawMessage) bool {
	x, _ := json.Marshal(a) // Marshalling removes the spaces.
	y, _ := json.Marshal(b)
	return slices.Equal(x, y)
}

// scanMetadata returns a table's metadata as it describes the columns of one scan.
func scanMetadata(metadata arrow.Metadata, columns []snapshot.Column) arrow.Metadata {
	f := readFrame(metadata)
	if f == nil {
		return metadata
	}
	byID := make(map[int32]frameColumn, len(f.Columns))
	for _, entry := range f.Columns {
		byID[entry.ID] = entry
	}
	f.Columns = nil
	newNames := map[string]string{}
	for _, column := range columns {
		entry, ok := byID[column.ID]
		name := column.Field.Name
		if !ok || entry.Field != name {
			f.Labels = nil // A name from elsewhere may not parse as the others do.
		}
		if !ok {
			continue
		}
		if newNames[entry.Field] = name; entry.Field != name {
			entry.Name, entry.Field = &name, name
		}
		if plain := column.Plain().Type; entry.Type != plain.String() {
			entry.NumpyType = widenedDtype(entry.NumpyType, plain)
		}
		entry.ID, entry.Type = 0, ""
		f.Columns = append(f.Columns, entry)
	}
	f.renameIndex(newNames)
	return f.writeTo(metadata)
}

var maskedDtype = regexp.MustCompile(`^(U?Int|Float)\d+$`)

// widenedDtype keeps a dtype such as Int32 nullable, and leaves any other to pyarrow's default.
func widenedDtype(dtype string, t arrow.DataType) string {
	family := "Int"
	switch {
	case !maskedDtype.MatchString(dtype) || !arrow.IsInteger(t.ID()) && !vec.IsFloat(t):
		return "object"
	case vec.IsFloat(t):
		family = "Float"
	case arrow.IsUnsignedInteger(t.ID()):
		family = "UInt"
	}
	return fmt.Sprint(family, 8*vec.Width(t))
}
