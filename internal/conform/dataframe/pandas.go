package dataframe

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

// Pandas is the schema metadata from which to_pandas() restores a DataFrame's dtypes, index and
// column labels. The methods of a nil Pandas, which stands for none, work.
type Pandas struct {
	// Index lists the index's levels: each a column's name, or a range.
	Index []json.RawMessage `json:"index_columns"`
	// Labels gives the types to parse the columns' names into.
	Labels     []json.RawMessage `json:"column_indexes"`
	Columns    []pandasColumn    `json:"columns"`
	Attributes json.RawMessage   `json:"attributes,omitempty"`
	Creator    json.RawMessage   `json:"creator,omitempty"`
	Version    json.RawMessage   `json:"pandas_version,omitempty"`
}

type pandasColumn struct {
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

// ReadPandas returns nil if a schema's metadata has no pandas key, or one that cannot be parsed.
func ReadPandas(metadata arrow.Metadata) *Pandas {
	text, ok := metadata.GetValue(pandasKey)
	var f Pandas
	if !ok || json.Unmarshal([]byte(text), &f) != nil {
		return nil
	}
	return &f
}

// writeTo replaces the pandas key of metadata. A nil f removes it.
func (f *Pandas) writeTo(metadata arrow.Metadata) arrow.Metadata {
	var text []byte
	if f != nil {
		// pyarrow needs lists, not nulls.
		f.Index, f.Labels = append([]json.RawMessage{}, f.Index...), append([]json.RawMessage{}, f.Labels...)
		f.Columns = append([]pandasColumn{}, f.Columns...)
		text, _ = json.Marshal(f) // Every part came from valid JSON.
	}
	return withKey(metadata, pandasKey, string(text))
}

// entries returns f's entries for the given columns, which are keyed by the names sent.
func (f *Pandas) entries(columns map[string]snapshot.Column) (bound []pandasColumn) {
	for _, entry := range f.Columns {
		if column, ok := columns[entry.Field]; ok {
			entry.ID, entry.Type = column.ID, column.Plain().Type.String()
			bound = append(bound, entry)
		}
	}
	return bound
}

// renameIndex keeps the levels of the index that are among the columns of newNames.
func (f *Pandas) renameIndex(newNames map[string]string) {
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

// TableMetadata returns the metadata of a new table that has these columns.
func (f *Pandas) TableMetadata(metadata arrow.Metadata, columns []snapshot.Column) arrow.Metadata {
	if f == nil {
		return f.writeTo(metadata)
	}
	byName, same := map[string]snapshot.Column{}, map[string]string{}
	for _, column := range columns {
		byName[column.Field.Name] = column
	}
	stored := *f
	if r := f.namedRange(); r != nil && !slices.ContainsFunc(f.Columns, func(c pandasColumn) bool { return c.Field == r.Name }) {
		stored.Index = []json.RawMessage{jsonString(r.Name)}
		stored.Columns = append(slices.Clip(f.Columns), pandasColumn{Name: &r.Name, Field: r.Name, PandasType: "int64", NumpyType: "int64"})
	}
	stored.Columns = stored.entries(byName)
	for _, entry := range stored.Columns {
		same[entry.Field] = entry.Field
	}
	stored.renameIndex(same)
	return stored.writeTo(metadata)
}

// MergeInto returns a table's metadata with f's entries for some of its columns, keyed by the names
// sent: those that f's stream has added, or given their first type.
func (f *Pandas) MergeInto(metadata arrow.Metadata, columns map[string]snapshot.Column) arrow.Metadata {
	if f == nil || len(columns) == 0 {
		return metadata
	}
	stored := ReadPandas(metadata)
	if stored == nil {
		stored = &Pandas{}
	}
	if !slices.EqualFunc(stored.Labels, f.Labels, sameJSON) {
		stored.Labels = nil
	}
	for _, entry := range f.entries(columns) {
		if i := slices.IndexFunc(stored.Columns, func(c pandasColumn) bool { return c.ID == entry.ID }); i >= 0 {
			entry.Name, entry.Field = stored.Columns[i].Name, stored.Columns[i].Field
			stored.Columns[i] = entry
		} else if !slices.ContainsFunc(stored.Columns, func(c pandasColumn) bool { return c.Field == entry.Field }) {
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

// ScanMetadata returns a table's metadata as it describes the columns of one scan.
func ScanMetadata(metadata arrow.Metadata, columns []snapshot.Column) arrow.Metadata {
	f := ReadPandas(metadata)
	if f == nil {
		return metadata
	}
	byID := make(map[int32]pandasColumn, len(f.Columns))
	for _, entry := range f.Columns {
		byID[entry.ID] = entry
	}
	f.Columns = nil
	newNames := map[string]string{}
	for _, column := range columns {
		entry, ok := byID[column.ID]
		name := column.Field.Name
		if !ok || entry.Field != name {
			f.Labels = nil // pandas could fail to parse this name as the type of the others.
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

// withKey returns metadata in which key has the value. An empty value removes the key.
func withKey(metadata arrow.Metadata, key, value string) arrow.Metadata {
	keys, values := slices.Clone(metadata.Keys()), slices.Clone(metadata.Values())
	switch i := metadata.FindKey(key); {
	case i >= 0 && value == "":
		keys, values = slices.Delete(keys, i, i+1), slices.Delete(values, i, i+1)
	case i >= 0:
		values[i] = value
	case value != "":
		keys, values = append(keys, key), append(values, value)
	}
	return arrow.NewMetadata(keys, values)
}

// MayBeGuessed reports whether a column has the dtype that pandas gives to an empty one.
func MayBeGuessed(table *snapshot.Schema, column snapshot.Column) bool {
	if column.Field.Type.ID() != arrow.FLOAT64 || !column.Field.Nullable {
		return false
	}
	f := ReadPandas(table.Metadata)
	return f != nil && slices.ContainsFunc(f.Columns, func(c pandasColumn) bool { return c.ID == column.ID && c.NumpyType == "float64" })
}

// WithColumnID moves a column's entry in the pandas metadata to another id.
func WithColumnID(metadata arrow.Metadata, from, to int32) arrow.Metadata {
	f := ReadPandas(metadata)
	for i := range f.Columns {
		if f.Columns[i].ID == from {
			f.Columns[i].ID = to
		}
	}
	return f.writeTo(metadata)
}
