package protocol

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"flightd/internal/fault"
)

// Decode reads a JSON object into a request. What names the object in errors.
func Decode[T any](what string, text []byte) (request T, err error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return request, nil
	}
	if !utf8.Valid(text) {
		return request, fault.Invalid(`%s must be a JSON object in UTF-8, such as {"table": "sales"}`, what)
	}
	var object map[string]json.RawMessage
	if err := json.Unmarshal(text, &object); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return request, fault.Invalid(`%s is not valid JSON at byte %d: %v; send an object such as {"table": "sales"}`, what, syntax.Offset, err)
		}
		return request, fault.Invalid(`%s must be a JSON object, such as {"table": "sales"}`, what)
	}
	fields := jsonFields(reflect.TypeFor[T]())
	for _, key := range slices.Sorted(maps.Keys(object)) {
		index, ok := fields[key]
		if !ok {
			return request, fault.Invalid("%s has an unknown key %q%s", what, key, fault.Hint(key, slices.Sorted(maps.Keys(fields))))
		}
		field := reflect.ValueOf(&request).Elem().FieldByIndex(index)
		if err := json.Unmarshal(object[key], field.Addr().Interface()); err != nil {
			return request, fault.Invalid("in %s, %q must be %s, not %.80s", what, key, describeType(field.Type()), object[key])
		}
	}
	return request, nil
}

// fieldsByType holds the results of jsonFields, which takes longer than decoding a small request.
var fieldsByType sync.Map

// jsonFields returns the index of each of a struct's fields by key, with those of the structs that it embeds.
func jsonFields(request reflect.Type) map[string][]int {
	if known, ok := fieldsByType.Load(request); ok {
		return known.(map[string][]int)
	}
	fields := map[string][]int{}
	for _, field := range reflect.VisibleFields(request) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" && key != "-" {
			fields[key] = field.Index
		}
	}
	fieldsByType.Store(request, fields)
	return fields
}

func describeType(t reflect.Type) string {
	if t == reflect.TypeFor[keys]() {
		return `a list of names, or "auto"`
	}
	switch t.Kind() {
	case reflect.Pointer:
		return describeType(t.Elem())
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Int, reflect.Int64:
		return "a whole number"
	case reflect.Slice:
		switch t.Elem().Kind() {
		case reflect.String:
			return "a list of names"
		case reflect.Slice:
			return "a list"
		}
	}
	return "an object"
}
