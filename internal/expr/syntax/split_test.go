package syntax

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSplit(t *testing.T) {
	for script, want := range map[string][]string{
		"":                         {""},
		" ;; -- a;\n":              {""},
		"a; b":                     {"a", "b"},
		"a ';' \";\" `;` /*;*/; b": {"a ';' \";\" `;` /*;*/", "b"},
		"a 'it''s;\n":              {"a 'it''s;\n"},
		"a; /* b;":                 {"a", "/* b;"},
		"a # ‘ 1x; b;":             {"a # ‘ 1x", "b", ""},
	} {
		statements, rest := Split(script)
		assert.Equal(t, want, append(statements, rest), script)
	}
}
