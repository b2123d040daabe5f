// Package catalog shows tables as SQL tools expect them: in schemas, with SQL's types, and in information_schema.
package catalog

import (
	"regexp"
	"slices"
	"strings"

	"flightd/internal/fault"
	"flightd/internal/inspect"
)

// SplitName returns the schema and the table that a dotted name shows as.
func SplitName(name string) (schema, table string) {
	if dot := strings.LastIndexByte(name, '.'); dot > 0 && dot < len(name)-1 {
		return name[:dot], name[dot+1:]
	}
	return "", name
}

// JoinName reverses SplitName.
func JoinName(schema, table string) string {
	if schema == "" {
		return table
	}
	return schema + "." + table
}

// Schemas returns, in order, those of some tables. A schema is not stored:
// it is the part of a table's name before the last dot.
func Schemas(tables []inspect.Listing) (names []string) {
	for _, t := range tables {
		schema, _ := SplitName(t.Name)
		names = append(names, schema)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Like returns the test for a pattern of names, which ignores letter case as table names do.
// In it % stands for any text, _ for any character, and a backslash escapes the next.
func Like(pattern string) (func(string) bool, error) {
	translated := likeParts.ReplaceAllStringFunc(pattern, func(part string) string {
		switch {
		case part == "%":
			return ".*"
		case part == "_":
			return "."
		case part != `\`:
			part = strings.TrimPrefix(part, `\`)
		}
		return regexp.QuoteMeta(part)
	})
	compiled, err := regexp.Compile("(?is)^" + translated + "$")
	if err != nil {
		return nil, fault.Invalid("the pattern %.80q cannot be used: %v", pattern, err)
	}
	return compiled.MatchString, nil
}

var likeParts = regexp.MustCompile(`(?s)\\?.`)
