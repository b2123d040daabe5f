package deltalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/snapshot"
)

const (
	maxDecimalDigits = 38
	// firstNestedID is above the ids of top-level columns. Only those have ids in the files.
	firstNestedID = 1 << 30
)

// primitives gives the Delta type that holds every value of an Arrow type.
var primitives = map[arrow.Type]string{
	arrow.BOOL: "boolean", arrow.INT8: "byte", arrow.INT16: "short", arrow.INT32: "integer", arrow.INT64: "long",
	arrow.UINT8: "short", arrow.UINT16: "integer", arrow.UINT32: "long", arrow.UINT64: "decimal(20,0)",
	arrow.FLOAT32: "float", arrow.FLOAT64: "double", arrow.DATE32: "date", arrow.DATE64: "date",
	arrow.STRING: "string", arrow.BINARY: "binary", arrow.FIXED_SIZE_BINARY: "binary",
	arrow.NULL: "string",
}

// schema is a table's columns in Delta's terms.
type schema struct {
	text string
	// features lists what readers need for these columns.
	features []string

	mapped   bool
	nestedID int32
}

type structType struct {
	Type   string        `json:"type"`
	Fields []structField `json:"fields"`
}

type structField struct {
	Name string `json:"name"`
	Type any    `json:"type"`
	// Nullable is always true, as it is in the files.
	Nullable bool           `json:"nullable"`
	Metadata map[string]any `json:"metadata"`
}

// translate returns the Delta schema of a table. It uses column mapping if mapped is set, or if a column or
// a field has another name in the files.
func translate(table *snapshot.Schema, mapped bool) (*schema, error) {
	if err := distinct(table.Names()); err != nil {
		return nil, fmt.Errorf("the table has %w", err)
	}
	s := &schema{nestedID: firstNestedID}
	s.mapped = mapped || slices.ContainsFunc(table.Columns, hasOtherNames)
	if s.mapped {
		s.features = []string{columnMapping}
	}
	root := structType{Type: "struct"}
	for i, column := range table.Fields() {
		field, err := s.field(column.Name, table.Columns[i].Physical, column.ID, column.Type, column.Lineage)
		if err != nil {
			return nil, fmt.Errorf("column %q has %w", column.Name, err)
		}
		root.Fields = append(root.Fields, field)
	}
	text, err := json.Marshal(root)
	s.text = string(text)
	return s, err
}

func hasOtherNames(c snapshot.Column) bool {
	plain := c.Plain().Type
	return c.Physical != c.Field.Name || !arrow.TypeEqual(plain, c.Lineage.PhysicalType(plain))
}

func distinct(names []string) error {
	seen := make(map[string]string, len(names))
	for _, name := range names {
		if other, twice := seen[strings.ToLower(name)]; twice {
			return fmt.Errorf("the names %q and %q, which Delta Lake cannot tell apart", other, name)
		}
		seen[strings.ToLower(name)] = name
	}
	return nil
}

func (s *schema) field(name, physical string, id int32, t arrow.DataType, lineage *column.Lineage) (_ structField, err error) {
	field := structField{Name: name, Nullable: true, Metadata: map[string]any{}}
	if s.mapped {
		field.Metadata["delta.columnMapping.id"], field.Metadata["delta.columnMapping.physicalName"] = id, physical
	}
	field.Type, err = s.typeOf(t, lineage)
	return field, err
}

func (s *schema) typeOf(t arrow.DataType, lineage *column.Lineage) (any, error) {
	switch t := t.(type) {
	case *arrow.TimestampType:
		if t.TimeZone != "" {
			return "timestamp", nil
		}
		s.features = union(s.features, timestampNtz)
		return "timestamp_ntz", nil
	case arrow.DecimalType:
		if t.GetPrecision() <= maxDecimalDigits {
			return fmt.Sprintf("decimal(%d,%d)", t.GetPrecision(), t.GetScale()), nil
		}
	case *arrow.MapType:
		entry := lineage.Child(0)
		key, err := s.typeOf(t.KeyType(), entry.Child(0))
		if err != nil {
			return nil, err
		}
		value, err := s.typeOf(t.ItemType(), entry.Child(1))
		return map[string]any{"type": "map", "keyType": key, "valueType": value, "valueContainsNull": true}, err
	case arrow.ListLikeType:
		element, err := s.typeOf(t.Elem(), lineage.Child(0))
		return map[string]any{"type": "array", "elementType": element, "containsNull": true}, err
	case *arrow.StructType:
		if t.NumFields() == 0 { // In the files it has one, as Parquet has no empty groups.
			return nil, errors.New("a struct with no fields, which Delta Lake's readers cannot read")
		}
		return s.structOf(t, lineage)
	}
	if name, ok := primitives[t.ID()]; ok {
		return name, nil
	}
	return nil, fmt.Errorf("the type %s, which Delta Lake lacks", t)
}

func (s *schema) structOf(t *arrow.StructType, lineage *column.Lineage) (structType, error) {
	result, names := structType{Type: "struct"}, []string{}
	for i, member := range t.Fields() {
		s.nestedID++
		field, err := s.field(member.Name, lineage.Member(i, member.Name).Physical, s.nestedID, member.Type, lineage.Child(i))
		if err != nil {
			return result, err
		}
		result.Fields, names = append(result.Fields, field), append(names, member.Name)
	}
	return result, distinct(names)
}

// union returns a sorted set of features.
func union(features []string, more ...string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(features, more))))
}

func configuration(features []string) settings {
	c := settings{
		// This keeps the files from another program's vacuum that ignores the protocol.
		"delta.deletedFileRetentionDuration": "interval 36500 days",
		// An outside cleanup must not delete versions that the table still has.
		"delta.logRetentionDuration":       "interval 36500 days",
		"delta.enableExpiredLogCleanup":    "false",
		"delta.dataSkippingNumIndexedCols": "-1",
		"delta.enableChangeDataFeed":       "true",
	}
	if slices.Contains(features, columnMapping) {
		c["delta.columnMapping.mode"], c["delta.columnMapping.maxColumnId"] = "name", strconv.Itoa(math.MaxInt32)
	}
	if slices.Contains(features, deletionVectors) {
		c["delta.enableDeletionVectors"] = "true"
	}
	return c
}
