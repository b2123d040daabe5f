package input

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"

	"flightd/internal/ipccheck"
	"flightd/internal/vec"
)

const (
	storedSchemaKey = "ARROW:schema"
	fieldIDKey      = "PARQUET:field_id"
)

// checkLists refuses the old form of a list of lists, to which pqarrow gives another shape.
func checkLists(node pqschema.Node) error {
	group, ok := node.(*pqschema.GroupNode)
	for i := 0; ok && i < group.NumFields(); i++ {
		inner, isGroup := group.Field(i).(*pqschema.GroupNode)
		if isGroup && group.ConvertedType() == pqschema.ConvertedTypes.List &&
			inner.NumFields() == 1 && inner.Field(0).RepetitionType() == parquet.Repetitions.Repeated {
			return fmt.Errorf("column %q is a list of lists in the old two-level form", group.Path())
		}
		if err := checkLists(group.Field(i)); err != nil {
			return err
		}
	}
	return nil
}

// takeStoredSchema returns the Arrow schema that the writer stored, if any, and hides it from pqarrow,
// which restores some of its types and then cannot read them.
func takeStoredSchema(footer *metadata.FileMetaData) (*arrow.Schema, error) {
	pairs := footer.KeyValueMetadata()
	i := slices.Index(pairs.Keys(), storedSchemaKey)
	if i < 0 {
		return nil, nil
	}
	encoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(pairs[i].GetValue(), "="))
	if err != nil {
		return nil, err
	}
	footer.FileMetaData.KeyValueMetadata = slices.Delete(pairs, i, i+1)
	return ipccheck.ReadSchema(encoded)
}

// parquetTypes finds the types that pyarrow gives a file, and what pqarrow must be told for them.
type parquetTypes struct {
	footer  *metadata.FileMetaData
	reading pqarrow.ArrowReadProperties
}

func (p *parquetTypes) schema(read []pqarrow.SchemaField, stored *arrow.Schema) *arrow.Schema {
	if stored == nil || stored.NumFields() != len(read) {
		pairs := p.footer.KeyValueMetadata()
		return arrow.NewSchema(p.fields(read, nil), new(arrow.NewMetadata(pairs.Keys(), pairs.Values())))
	}
	return arrow.NewSchema(p.fields(read, stored.Fields()), new(stored.Metadata()))
}

// fields returns fields as they were written, as far as the file tells.
func (p *parquetTypes) fields(read []pqarrow.SchemaField, written []arrow.Field) []arrow.Field {
	if len(written) != len(read) {
		written = make([]arrow.Field, len(read))
	}
	fields := make([]arrow.Field, len(read))
	for i, r := range read {
		fields[i] = *r.Field
		keys := r.Field.Metadata.ToMap()
		if keys[fieldIDKey] == "-1" {
			delete(keys, fieldIDKey)
		}
		if r.IsLeaf() {
			fields[i].Type = p.leaf(r, written[i].Type, keys)
		} else {
			fields[i].Type = p.nested(r, written[i].Type)
		}
		maps.Copy(keys, written[i].Metadata.ToMap())
		fields[i].Metadata = arrow.MetadataFrom(keys)
	}
	return fields
}

func (p *parquetTypes) nested(read pqarrow.SchemaField, written arrow.DataType) arrow.DataType {
	var before []arrow.Field
	if was, ok := written.(arrow.NestedType); ok {
		before = was.Fields()
	}
	fields := p.fields(read.Children, before)
	if read.Field.Type.ID() == arrow.LIST {
		// pqarrow takes a repeated group for nullable.
		fields[0].Nullable = fields[0].Nullable && read.Children[0].LevelInfo.DefLevel > read.LevelInfo.DefLevel
		switch was := written.(type) {
		case *arrow.LargeListType:
			return arrow.LargeListOfField(fields[0])
		case *arrow.FixedSizeListType:
			return arrow.FixedSizeListOfField(was.Len(), fields[0])
		}
	}
	if nested, ok := read.Field.Type.(arrow.NestedType); ok {
		return vec.WithChildren(nested, fields)
	}
	return arrow.StructOf(fields...) // A variant, which is read as its parts.
}

// leaf also adds the keys of an extension type.
func (p *parquetTypes) leaf(read pqarrow.SchemaField, written arrow.DataType, keys map[string]string) arrow.DataType {
	t, column := read.Field.Type, p.footer.Schema.Column(read.ColIndex)
	switch column.LogicalType().(type) {
	case pqschema.JSONLogicalType:
		t, keys[ipc.ExtensionTypeKeyName], keys[ipc.ExtensionMetadataKeyName] = arrow.BinaryTypes.String, "arrow.json", ""
	case pqschema.UUIDLogicalType:
		keys[ipc.ExtensionTypeKeyName], keys[ipc.ExtensionMetadataKeyName] = "arrow.uuid", ""
	}
	if column.PhysicalType() == parquet.Types.Int96 {
		return &arrow.TimestampType{Unit: arrow.Nanosecond}
	}
	switch was := written.(type) {
	case *arrow.TimestampType:
		if is, ok := t.(*arrow.TimestampType); ok && is.TimeZone != "" && was.TimeZone != "" {
			return &arrow.TimestampType{Unit: is.Unit, TimeZone: was.TimeZone}
		}
	case *arrow.DurationType:
		if t.ID() == arrow.INT64 {
			return was
		}
	case arrow.DecimalType:
		if is, ok := t.(arrow.DecimalType); ok && is.GetPrecision() == was.GetPrecision() && is.GetScale() == was.GetScale() {
			return was
		}
	case *arrow.StringViewType, *arrow.BinaryViewType, *arrow.LargeStringType, *arrow.LargeBinaryType:
		if arrow.TypeEqual(t, vec.Plain(was)) {
			return was
		}
	case *arrow.DictionaryType:
		if arrow.IsBaseBinary(t.ID()) {
			p.reading.SetReadDict(read.ColIndex, p.readsAsDictionary(read.ColIndex))
			return &arrow.DictionaryType{IndexType: was.IndexType, ValueType: t, Ordered: was.Ordered}
		}
	}
	return t
}

// readsAsDictionary reports whether pqarrow can give a column its stored dictionaries, which it
// cannot with the delta encodings.
func (p *parquetTypes) readsAsDictionary(column int) bool {
	for group := range p.footer.NumRowGroups() {
		chunk, err := p.footer.RowGroup(group).ColumnChunk(column)
		if err != nil || slices.Contains(chunk.Encodings(), parquet.Encodings.DeltaByteArray) ||
			slices.Contains(chunk.Encodings(), parquet.Encodings.DeltaLengthByteArray) {
			return false
		}
	}
	return true
}
