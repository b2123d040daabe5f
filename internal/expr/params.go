package expr

import (
	"bytes"
	"encoding/json"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/fault"
	"flightd/internal/value"
)

// Params hands JSON values to the ? marks of one or more texts, in order. A nil *Params has none.
type Params struct {
	values []json.RawMessage
	used   int
}

// NewParams returns parameters of which none is used yet.
func NewParams(values []json.RawMessage) *Params { return &Params{values: values} }

// Done returns an error if a parameter was never used.
func (p *Params) Done() error {
	if p != nil && p.used < len(p.values) {
		return fault.Invalid(`"params" has %d values, but the SQL has %d ? marks`, len(p.values), p.used)
	}
	return nil
}

// next decodes the next parameter. Numbers stay as text, so that they lose no digit.
func (p *Params) next() (value any, err error) {
	if p == nil || p.used == len(p.values) {
		return nil, fault.Invalid(`this ? has no value: "params" needs one for each`)
	}
	decoder := json.NewDecoder(bytes.NewReader(p.values[p.used]))
	decoder.UseNumber()
	p.used++
	if err := decoder.Decode(&value); err != nil {
		return nil, fault.Invalid("parameter %d is not JSON: %w", p.used, err)
	}
	return value, nil
}

// paramTerm returns the literal that a decoded parameter stands for.
func paramTerm(param any, at position) (term, error) {
	switch param := param.(type) {
	case nil:
		return constantTerm(value.Value{}, arrow.Null, at), nil
	case bool:
		return constantTerm(value.Bool(param), booleanType, at), nil
	case string:
		return stringTerm(param, at), nil
	case json.Number:
		t, err := numberTerm(string(param), at)
		t.spelling = string(param)
		return t, err
	case []any:
		return term{}, at.invalid("this parameter is a list, which fits only IN (?)")
	}
	return term{}, at.invalid("this parameter is an object: give a number, a string, a boolean or null")
}
