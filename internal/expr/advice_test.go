package expr_test

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/assert"

	"flightd/internal/expr/exprtest"
	"flightd/internal/vec"
)

func TestAdviceWorks(t *testing.T) {
	table := sample(t).With("2nd", exprtest.Array(t, number.Int8, `[1, 2, 3, 4]`)).
		With("mars", vec.NewFixed(&arrow.TimestampType{TimeZone: "Mars"}, nil, make([]int64, 4)))
	tiny := "0." + strings.Repeat("0", 40) + "1"
	for _, c := range []struct{ refused, advice, followed string }{
		{"name = 5", "single quotes, or use CAST", "name = '5' OR name = CAST(5 AS VARCHAR)"},
		{`name = "Paris"`, "a string takes single quotes", "name = 'Paris'"},
		{"name = ‘a’", "write ' around strings", "name = 'a'"},
		{"date = 5", "'2025-01-31'", "date = '2025-01-31'"},
		{"date = '01/02/2025'", "YYYY-MM-DD", "date = '2025-02-01'"},
		{"timestamp = 5", "'2025-01-31 12:00:00'", "timestamp = '2025-01-31 12:00:00'"},
		{"timestamp = 'noon'", "Z or an offset such as +02:00", "timestamp IN ('2025-01-31 12:00:00Z', '2025-01-31 12:00:00+02:00')"},
		{"mars = '2025-01-31'", "give this time an offset", "mars = '2025-01-31 00:00+02:00'"},
		{"timestamp::timestamp(s, Mars) IS NULL", "UTC, Europe/Paris or +01:00", "timestamp::timestamp(s, UTC) IN (date::timestamp(s, Europe/Paris), date::timestamp(s, +01:00))"},
		{"clock = 5", "'12:00:00'", "clock = '12:00:00'"},
		{"clock = 'noon'", "'13:30' or '13:30:00'", "clock IN ('13:30', '13:30:00')"},
		{"wait = 5", "'90 seconds'", "wait = '90 seconds'"},
		{"wait = '1 month'", "'1 day 02:30:00'", "wait = '1 day 02:30:00'"},
		{"flag = 'maybe'", "TRUE or FALSE", "flag IN (TRUE, FALSE)"},
		{`raw = '\'`, `\x5C`, `raw = '\x5C'`},
		{"i LIKE '1%'", "CAST(… AS VARCHAR)", "CAST(i AS VARCHAR) LIKE '1%'"},
		{"tags LIKE 'x'", "allow only IS [NOT] NULL", "tags IS NOT NULL"},
		{"0 < i < 2", "join them with AND, or use BETWEEN", "0 < i AND i < 2 OR i BETWEEN 0 AND 2"},
		{"2nd = 1", "needs double quotes", `"2nd" = 1`},
		{tiny + " * " + tiny + " > 0", "CAST an operand to DOUBLE", "CAST(" + tiny + " AS DOUBLE) * " + tiny + " > 0"},
		{"i::DECIMAL(2, 3) > 0", "a scale from 0 to the precision", "tiny::DECIMAL(6, 3) > 0"},
	} {
		_, err := run(table, c.refused)
		assert.ErrorContains(t, err, c.advice, c.refused)
		_, err = run(table, c.followed)
		assert.NoError(t, err, c.followed)
	}
}
