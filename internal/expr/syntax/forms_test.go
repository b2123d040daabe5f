package syntax

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// outline writes a tree as nested calls.
func outline(n *Node) string {
	kinds := map[Kind]string{
		Null: "null", Param: "?", Cast: "cast ", TryCast: "try ", And: "and", Not: "not", In: "in", Is: "is", Negate: "neg", Case: "case",
		SimpleCase: "switch", Row: "row", List: "list", Struct: "struct ", Subscript: "at", Field: ".", Distinct: "distinct", Concat: "||",
	}
	var names, args []string
	for _, name := range n.Path {
		names = append(names, name.Text)
	}
	for _, arg := range n.Args {
		args = append(args, outline(arg))
	}
	if n.Kind == Call {
		names = nil
	}
	head := kinds[n.Kind] + n.Text + strings.Join(names, ".")
	if args == nil && n.Kind != Call {
		return head
	}
	return head + "(" + strings.Join(args, ", ") + ")"
}

func requireOutlines(t *testing.T, cases map[string]string) {
	t.Helper()
	for source, want := range cases {
		tree, err := Parse(source)
		require.NoError(t, err, source)
		require.Equal(t, want, outline(tree), source)
	}
}

func TestSpecialForms(t *testing.T) {
	requireOutlines(t, map[string]string{
		"CASE WHEN a THEN 1 WHEN b THEN 2 END":            "case(a, 1, b, 2, null)",
		"case -a when 1 then 2 else 3 end + 1":            "+(switch(neg(a), 1, 2, 3), 1)",
		"CASE (a) WHEN 1 THEN CASE WHEN b THEN 2 END END": "switch(a, 1, case(b, 2, null), null)",
		"TRY_CAST(a AS INT)":                              "try INT(a)",
		"a + b %size * c%(2)":                             "+(a, %(*(%(b, size), c), 2))",
		"(a, b) IN ((1, 2), ROW(3, 4))":                   "in(row(a, b), row(1, 2), row(3, 4))",
		"-a.b[1].c['k']::INT":                             "neg(cast INT(at(.c(at(a.b, 1)), k)))",
		"[1, [], ARRAY[2],][1]":                           "at(list(1, list, list(2)), 1)",
		"{'a': 1, b: x}.a":                                ".a(struct a.b(1, x))",
		"a + b AT TIME ZONE 'UTC' AT TIME ZONE z":         "+(a, AT TIME ZONE(AT TIME ZONE(b, UTC), z))",
		"extract(year FROM a)":                            "date_part(year, a)",
		"current_date - current_timestamp":                "-(current_date(), current_timestamp())",
		"substring(a FROM 2 FOR 3)":                       "substring(a, 2, 3)",
		"substring(a FOR 3)":                              "substring(a, 1, 3)",
		"substring(a, 2)":                                 "substring(a, 2)",
		"trim(LEADING 'x' FROM a)":                        "ltrim(a, x)",
		"trim(TRAILING FROM a)":                           "rtrim(a)",
		"trim(BOTH a)":                                    "trim(a)",
		"trim(a, 'x')":                                    "trim(a, x)",
		"INTERVAL (a + 1) DAY + INTERVAL ? months":        "+(to_days(+(a, 1)), to_months(?))",
		"INTERVAL 2 YEAR":                                 "cast INTERVAL(2 YEAR)",
		"count(DISTINCT -a)":                              "count(distinct(neg(a)))",
	})
}

func TestColumnsMayBeNamedLikeKeywords(t *testing.T) {
	for _, name := range strings.Fields("case when then end at filter distinct with row array extract trim leading interval try_cast") {
		for _, form := range []string{
			"@", "@ = 1", "(@ - 1) > 0", "(@ NOT IN (1))", "x IN (@, 1)", "coalesce(@ - 1, 0) = @", "lower(@) = (@)", "upper(@ || 'a')", "trim(@)",
			"(@.a IS NULL) AND @", "@ = 1 AND CASE WHEN x THEN 1 END",
		} {
			plain, err := Parse(strings.ReplaceAll(form, "@", "COLUMN"))
			require.NoError(t, err)
			requireOutlines(t, map[string]string{strings.ReplaceAll(form, "@", name): strings.ReplaceAll(outline(plain), "COLUMN", name)})
		}
	}
}

func TestUnfinishedForms(t *testing.T) {
	for source, want := range map[string]string{
		"CASE WHEN a THEN 1": `expected "END"`,
		"CASE WHEN a":        `expected "THEN"`,
		"a[1":                `expected "]"`,
		"[1 2]":              `expected "," or "]"`,
		"{1: 2}":             "expected the name of a field",
		"a AT TIME 'UTC'":    `expected "ZONE"`,
		"extract(1 FROM a)":  "expected a part of a date",
		"a = %s":             parameterHint,
		"a IN (SELECT 1)":    "a subquery needs a SQL statement",
	} {
		_, err := Parse(source)
		require.ErrorContains(t, err, want, source)
	}
	for _, open := range []string{"[", "{a:", "CASE WHEN ", "INTERVAL (", "trim(", "a["} {
		_, err := Parse(strings.Repeat(open, 2*MaxDepth))
		require.ErrorContains(t, err, tooDeep, open)
	}
}
