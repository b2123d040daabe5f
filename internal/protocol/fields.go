package protocol

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/expr"
	"flightd/internal/fault"
	"flightd/internal/ipccheck"
	"flightd/internal/snapshot"
	"flightd/internal/value"
)

// Filter is a condition as text, with the values of its ? marks.
type Filter struct {
	Where  string            `json:"where,omitempty"`
	Params []json.RawMessage `json:"params,omitempty"`
}

// parse returns nil for no condition.
func (f Filter) parse() (*expr.Unbound, error) {
	params, err := value.DecodeParams(f.Params)
	if err != nil || f.Where == "" {
		return nil, cmp.Or(err, expr.NewParams(params).Done())
	}
	return expr.Parse(f.Where, params)
}

// Names is a list of column names. One name may stand for a list of one.
type Names []string

// UnmarshalJSON implements json.Unmarshaler.
func (n *Names) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		text = slices.Concat([]byte("["), text, []byte("]"))
	}
	return json.Unmarshal(text, (*[]string)(n))
}

// paths is for names that may be fields of structs. It is nil only if n is.
func (n Names) paths() []column.Path {
	if n == nil {
		return nil
	}
	paths := make([]column.Path, len(n))
	for i, name := range n {
		paths[i] = column.Path{name}
	}
	return paths
}

// keys is the value of cluster_by: Names, or "auto". A column of that name is given in a list.
type keys struct {
	// names is empty, and not nil, with auto.
	names Names
	auto  bool
}

func (k *keys) UnmarshalJSON(text []byte) error {
	err := json.Unmarshal(text, &k.names)
	if k.auto = err == nil && text[0] == '"' && strings.EqualFold(k.names[0], "auto"); k.auto {
		k.names = Names{}
	}
	return err
}

func (k keys) MarshalJSON() ([]byte, error) {
	if k.auto {
		return json.Marshal("auto")
	}
	return json.Marshal(k.names)
}

// properties keeps each value as it was written, since a request's digest covers that text.
type properties map[string]json.RawMessage

func (p properties) changes() snapshot.PropertyChanges {
	changes := snapshot.PropertyChanges{}
	for name, text := range p {
		var plain any
		if json.Unmarshal(text, &plain) != nil { // A number may be too large, and With then refuses it.
			plain = string(text)
		}
		changes[name] = plain
	}
	return changes
}

// pair is a column's name with a text: an expression, a type or a new name.
type pair struct{ Name, Text string }

// pairs is a JSON object that keeps its order. A value that is not a string is kept as its JSON text.
type pairs []pair

func (p *pairs) UnmarshalJSON(text []byte) error {
	if err := json.Unmarshal(text, new(map[string]json.RawMessage)); err != nil {
		return err
	}
	// The text is now known to be an object or null, so decoding cannot fail.
	decoder := json.NewDecoder(bytes.NewReader(text))
	for _, _ = decoder.Token(); decoder.More(); {
		name, _ := decoder.Token()
		var value json.RawMessage
		_ = decoder.Decode(&value)
		next := pair{name.(string), string(value)}
		_ = json.Unmarshal(value, &next.Text)
		*p = append(*p, next)
	}
	return nil
}

// typedColumns is a base64 Arrow IPC schema, or an object from names to the names of types.
type typedColumns struct {
	Schema string
	Types  pairs
}

func (t *typedColumns) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		return json.Unmarshal(text, &t.Schema)
	}
	return json.Unmarshal(text, &t.Types)
}

func (t typedColumns) fields(key string) (fields []arrow.Field, err error) {
	if t.Schema != "" {
		schema, err := decodeSchema(key, t.Schema)
		if err != nil {
			return nil, err
		}
		return schema.Fields(), nil
	}
	for _, pair := range t.Types {
		field, err := value.ParseField(pair.Name, pair.Text)
		if err != nil {
			return nil, fault.Invalid("%s, column %q: %w", key, pair.Name, err)
		}
		fields = append(fields, field)
	}
	return fields, nil
}

func decodeSchema(key, text string) (*arrow.Schema, error) {
	message, err := base64.StdEncoding.DecodeString(text)
	if err == nil {
		var schema *arrow.Schema
		if schema, err = ipccheck.ReadSchema(message); err == nil || errors.Is(err, fault.ErrExhausted) {
			return schema, err
		}
	}
	return nil, fault.Invalid("%q must be an Arrow IPC schema in base64, such as base64.b64encode(schema.serialize()) gives: %v", key, err)
}
