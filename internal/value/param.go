package value

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/fault"
	"flightd/internal/vec"
)

// Param is the value of a ? mark. Like a literal, it has no exact type until an expression
// combines it with another operand. The zero Param is NULL.
type Param struct {
	// Kind is KindNull, KindBool, KindDecimal for any number, KindString, or KindOpaque for a list or an object.
	Kind  Kind
	Value Value
	// Spelling is a number as it was written, such as 1.50 or 1e3.
	Spelling string
	// List has the items of a list or the values of an object, and Names the keys of an object.
	List  []Param
	Names []string
}

// IsList reports whether p is a list.
func (p Param) IsList() bool { return p.Kind == KindOpaque && p.Names == nil }

// TextParam returns a string as a parameter.
func TextParam(s string) Param { return Param{Kind: KindString, Value: Text(s)} }

// DecodeParams reads parameters from JSON. Numbers keep every digit.
func DecodeParams(texts []json.RawMessage) ([]Param, error) {
	params := make([]Param, len(texts))
	for i, text := range texts {
		err := json.Unmarshal(text, new(json.RawMessage)) // This also limits the depth.
		if err != nil {
			return nil, fault.Invalid("parameter %d is not JSON: %w", i+1, err)
		}
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		if params[i], err = nextParam(decoder); err != nil {
			return nil, fault.Invalid("parameter %d: %w", i+1, err)
		}
	}
	return params, nil
}

// nextParam reads valid JSON token by token, which keeps the order of an object's keys.
func nextParam(decoder *json.Decoder) (Param, error) {
	token, _ := decoder.Token()
	opening, nested := token.(json.Delim)
	if !nested {
		return scalarParam(token)
	}
	p := Param{Kind: KindOpaque, List: []Param{}}
	if opening == '{' {
		p.Names = []string{}
	}
	for decoder.More() {
		if p.Names != nil {
			name, _ := decoder.Token()
			p.Names = append(p.Names, name.(string))
		}
		part, err := nextParam(decoder)
		if err != nil {
			return Param{}, err
		}
		p.List = append(p.List, part)
	}
	_, err := decoder.Token()
	return p, err
}

func scalarParam(decoded any) (Param, error) {
	switch decoded := decoded.(type) {
	case bool:
		return Param{Kind: KindBool, Value: Bool(decoded)}, nil
	case string:
		return TextParam(decoded), nil
	case json.Number:
		return numberParam(string(decoded))
	}
	return Param{}, nil
}

func numberParam(spelling string) (Param, error) {
	v, err := ParseNumber(spelling)
	return Param{Kind: KindDecimal, Value: v, Spelling: spelling}, err
}

func listParam(n int, item func(int) (Param, error)) (p Param, err error) {
	p = Param{Kind: KindOpaque, List: make([]Param, n)}
	for i := 0; i < n && err == nil; i++ {
		p.List[i], err = item(i)
	}
	return p, err
}

// ParamAt returns one row of a plain array as a parameter, which means what the row's JSON would.
// So a float is its shortest decimal, and 0.1 equals the DECIMAL 0.1. A time or a binary is a
// string, which takes the type and the zone of the other operand.
func ParamAt(a arrow.Array, row int) (Param, error) {
	t, v := a.DataType(), At(a, row)
	list, isList := a.(array.ListLike)
	switch kind := KindOf(t); {
	case v.IsNull():
		return Param{}, nil
	case isList:
		from, to := list.ValueOffsets(row)
		return listParam(int(to-from), func(i int) (Param, error) { return ParamAt(list.ListValues(), int(from)+i) })
	case t.ID() == arrow.STRUCT:
		fields := a.(*array.Struct)
		p, err := listParam(fields.NumField(), func(i int) (Param, error) { return ParamAt(fields.Field(i), row) })
		p.Names = vec.Names(vec.Children(t))
		return p, err
	case kind == KindOpaque:
		return Param{}, fmt.Errorf("a value of type %s fits only INSERT ... VALUES", t)
	case kind == KindInteger || kind == KindDecimal:
		return Param{Kind: KindDecimal, Value: v, Spelling: v.decimalText()}, nil
	case kind == KindFloat && v.IsFinite():
		digits, _ := json.Marshal(v.Float()) // A finite float always encodes.
		return numberParam(string(digits))
	case ZoneName(t) != "": // Beside a date, the offset decides the day.
		zone, _ := ZoneOf(t) // An unknown zone gives UTC, which names the same instant.
		return TextParam(strings.TrimSuffix(v.Time().In(zone.Location).Format("2006-01-02T"+clockLayout+"Z07:00:00"), ":00")), nil
	}
	return scalarParam(v.JSON(t))
}

// MarshalJSON writes the JSON that DecodeParams reads as p.
func (p Param) MarshalJSON() ([]byte, error) {
	switch p.Kind {
	case KindBool:
		return json.Marshal(p.Value.Bool())
	case KindDecimal:
		return []byte(p.Spelling), nil
	case KindString:
		return json.Marshal(p.Value.text)
	}
	if p.Names == nil {
		return json.Marshal(p.List) // The nil list of a NULL encodes as null.
	}
	members := make([][]byte, len(p.Names))
	for i, name := range p.Names {
		key, _ := json.Marshal(name)
		part, _ := p.List[i].MarshalJSON() // Every parameter encodes.
		members[i] = fmt.Appendf(key, ":%s", part)
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(","))), nil
}

// Size returns about how many bytes p takes as text.
func (p Param) Size() int {
	size := 1 + len(p.Spelling) + p.Value.HeapBytes()
	for _, name := range p.Names {
		size += len(name)
	}
	for _, item := range p.List {
		size += item.Size()
	}
	return size
}
