package table

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
)

// Names is a list of column names. In JSON, one name may stand for a list of one.
type Names []string

// UnmarshalJSON implements json.Unmarshaler.
func (n *Names) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		text = slices.Concat([]byte("["), text, []byte("]"))
	}
	return json.Unmarshal(text, (*[]string)(n))
}

// Pair is a column's name with a text: an expression, a type or a new name.
type Pair struct{ Name, Text string }

// Pairs is a JSON object that keeps its order. A value that is no string stands as it is written.
type Pairs []Pair

// UnmarshalJSON implements json.Unmarshaler.
func (p *Pairs) UnmarshalJSON(text []byte) error {
	if err := json.Unmarshal(text, new(map[string]json.RawMessage)); err != nil {
		return err
	}
	// The text is now known to be an object or null, so decoding cannot fail.
	decoder := json.NewDecoder(bytes.NewReader(text))
	for _, _ = decoder.Token(); decoder.More(); {
		name, _ := decoder.Token()
		var value json.RawMessage
		_ = decoder.Decode(&value)
		pair := Pair{name.(string), string(value)}
		_ = json.Unmarshal(value, &pair.Text)
		*p = append(*p, pair)
	}
	return nil
}

func (p Pairs) names() []string {
	names := make([]string, len(p))
	for i, pair := range p {
		names[i] = pair.Name
	}
	return names
}

// findColumns returns the distinct top-level columns that names mean.
func findColumns(schema *snapshot.Schema, names []string) ([]snapshot.Column, error) {
	columns := make([]snapshot.Column, len(names))
	seen := map[int]bool{}
	for i, name := range names {
		at, err := schema.Find(name)
		if err != nil {
			return nil, err
		}
		if seen[at] {
			return nil, fault.Invalid("column %q is named twice", name)
		}
		columns[i], seen[at] = schema.Columns[at], true
	}
	return columns, nil
}

// findLeaves returns the columns or struct fields that names mean. A struct stands for its leaves.
func findLeaves(schema *snapshot.Schema, names []string) (leaves []expr.Column, err error) {
	for _, name := range names {
		column, err := expr.FindColumn(schema.Fields(), name)
		if err != nil {
			return nil, err
		}
		for _, leaf := range expr.Leaves(schema.Fields(), column) {
			if slices.ContainsFunc(leaves, func(c expr.Column) bool { return c.Leaf == leaf.Leaf }) {
				return nil, fault.Invalid("column %q is named twice", leaf.Name)
			}
			leaves = append(leaves, leaf)
		}
	}
	return leaves, nil
}

func clusterKeys(schema *snapshot.Schema, names []string) ([]expr.Leaf, error) {
	columns, err := findLeaves(schema, names)
	if err != nil {
		return nil, err
	}
	if len(columns) > snapshot.MaxKeys {
		return nil, fault.Invalid("a table may have at most %d clustering keys, and cluster_by has %d (a struct counts once for each field)",
			snapshot.MaxKeys, len(columns))
	}
	keys := make([]expr.Leaf, len(columns))
	for i, column := range columns {
		if !expr.Orderable(column.Type) {
			return nil, fault.Invalid("column %q cannot be a clustering key: its type, %s, has no order", column.Name, column.Type)
		}
		keys[i] = column.Leaf
	}
	return keys, nil
}

func partitionColumns(schema *snapshot.Schema, names []string) (ids []int32, err error) {
	columns, err := findColumns(schema, names)
	for _, field := range plainFields(columns) {
		if !expr.Orderable(field.Type) || field.Type.ID() == arrow.NULL {
			return nil, fault.Invalid("a table cannot be partitioned by column %q: its type, %s, has no order", field.Name, field.Type)
		}
		ids = append(ids, field.ID)
	}
	return ids, err
}
