package sql

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/require"

	"flightd/internal/db"
	"flightd/internal/fault"
	"flightd/internal/txn"
)

// fuzzed is a store with the tables of start, and the table r, which has rows.
type fuzzed struct {
	ctx context.Context
	db  *db.DB
}

// startFuzzed gives r five files: their ids do not overlap, each has one day, and one has deleted rows.
func startFuzzed(f *testing.F) fuzzed {
	ctx, db := start(f)
	statements := []string{"CREATE TABLE r (id BIGINT NOT NULL, n INT, s STRING, day DATE, f DOUBLE, d DECIMAL(9, 2), ok BOOLEAN)"}
	for file := range 5 {
		var rows []string
		for id := 20 * file; id < 20*file+20; id++ {
			n, float := []string{"NULL", fmt.Sprint(id % 7), "2147483647"}[min(id%11, 1)+id/99], []string{"NULL", "'NaN'", fmt.Sprint(float64(id) / 2)}[min(id%31, 2)]
			rows = append(rows, fmt.Sprintf("(%d, %s, '%s', '2025-01-1%d', CAST(%s AS DOUBLE), %d.25, %t)", id, n, strings.Repeat("ab", id%3*file*9), file, float, id%13, id%3 == 0))
		}
		statements = append(statements, "INSERT INTO r VALUES "+strings.Join(rows, ", "))
	}
	for _, text := range append(statements, "DELETE FROM r WHERE id IN (40, 47)") {
		_, err := Run(ctx, db, Request{Statement: text})
		require.NoError(f, err)
	}
	return fuzzed{ctx, db}
}

// begin returns a transaction that is rolled back when the test ends.
func (z fuzzed) begin(t *testing.T) Options {
	transaction, err := z.db.Txns.Begin(z.ctx)
	require.NoError(t, err)
	t.Cleanup(func() {
		_, err := z.db.Txns.Rollback(z.ctx, txn.EndRequest{Transaction: transaction})
		require.NoError(t, err)
	})
	return Options{Transaction: transaction}
}

// run returns the sorted rows of a statement as text. It requires batches that fit the schema, or an error for the user.
func (z fuzzed) run(t *testing.T, text string, options Options) (rows []string, result *Result, err error) {
	signature, err := Prepare(z.ctx, z.db, text, options.Transaction)
	if err == nil {
		options.Params = slices.Repeat([]json.RawMessage{[]byte("1")}, len(signature.Parameters))
		result, err = Run(z.ctx, z.db, Request{Statement: text, Options: options})
	}
	if err == nil {
		defer result.Close()
		require.Equal(t, signature.Result.NumFields(), result.Schema.NumFields())
		err = result.Each(func(batch arrow.RecordBatch) error {
			require.True(t, batch.Schema().Equal(result.Schema))
			for i := range int(batch.NumRows()) {
				rows = append(rows, rowText(batch, i))
			}
			return nil
		})
	}
	kinds := []error{nil, fault.ErrInvalid, fault.ErrNotFound, fault.ErrExists, fault.ErrExhausted}
	require.True(t, slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) }), err)
	slices.Sort(rows)
	return rows, result, err
}

// rowText rounds floats, which are added in no fixed order.
func rowText(batch arrow.RecordBatch, i int) (text string) {
	for _, column := range batch.Columns() {
		if floats, ok := column.(*array.Float64); ok && floats.IsValid(i) {
			text += fmt.Sprintf("%.6g|", floats.Value(i))
		} else {
			text += column.ValueStr(i) + "|"
		}
	}
	return text
}

// FuzzRun runs any text as a statement.
func FuzzRun(f *testing.F) {
	for _, c := range accepted {
		f.Add(c.text)
	}
	z := startFuzzed(f)
	f.Fuzz(func(t *testing.T, text string) { _, _, _ = z.run(t, text, z.begin(t)) })
}

// unrepeatable matches the words of a SELECT whose rows may depend on the order of ties, or on the time.
var unrepeatable = regexp.MustCompile(`(?i)limit|offset|fetch|now|today|current_`)

// FuzzSelect requires the same rows from a SELECT with and without statistics and skipping. Either may fail alone, as
// skipping can pass over a row that overflows.
func FuzzSelect(f *testing.F) {
	for _, seed := range []string{
		"min(id), max(day), count(*), count(n), sum(d), avg(n), max(s), min(f) FROM r WHERE id >= 20",
		"day, count(*) FILTER (WHERE ok), sum(n), max(f) FROM r WHERE day BETWEEN '2025-01-11' AND '2025-01-13' GROUP BY ALL",
		"date_trunc('week', day) AS w, n % 2, count(DISTINCT s), median(d), stddev(id) FROM r GROUP BY 1, 2 HAVING count(*) > ?",
		"* EXCLUDE (s) FROM r WHERE NOT (f < 20.5 OR s LIKE 'abab%') ORDER BY f DESC NULLS FIRST, id LIMIT 5 OFFSET 1",
		"DISTINCT CASE WHEN d > 6.25 THEN upper(s) ELSE CAST(n AS STRING) END FROM r WHERE n IN (SELECT a FROM u) OR n IS NULL",
		"c, arg_max(k, c), bool_or(k = 3) FROM (SELECT n AS k, count(*) AS c FROM r VERSION AS OF 4 GROUP BY n) x GROUP BY c",
		"id + n, d * 2, year(day), coalesce(f, 0) FROM r WHERE id - 1 > (SELECT max(id) FROM r WHERE length(s) = 18) ORDER BY 1",
		"_change_type, count(*) FROM table_changes('r', 2, 7) WHERE id < 45 GROUP BY 1",
	} {
		f.Add(seed)
	}
	z := startFuzzed(f)
	f.Fuzz(func(t *testing.T, rest string) {
		skipped, _, err := z.run(t, "SELECT "+rest, Options{})
		read, _, readErr := z.run(t, "SELECT "+rest, Options{Skipping: new(false)})
		if err == nil && readErr == nil && !unrepeatable.MatchString(rest) {
			require.Equal(t, read, skipped)
		}
	})
}

// FuzzMerge requires of any clauses that a failure changes nothing, and that the counts of a success agree with the table.
func FuzzMerge(f *testing.F) {
	for _, seed := range []string{
		"WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *",
		"WHEN MATCHED AND s.op = 'd' THEN DELETE WHEN MATCHED AND s.n > t.n THEN UPDATE SET n = s.n, s = t.s || op, f = NULL",
		"WHEN NOT MATCHED AND op <> 'd' THEN INSERT (id, day, d) VALUES (s.id, '2025-02-01', s.n / 4) WHEN MATCHED THEN DO NOTHING",
		"AND t.ok WHEN NOT MATCHED BY SOURCE AND day < '2025-01-11' THEN DELETE WHEN NOT MATCHED BY SOURCE THEN UPDATE SET d = d + ?",
		"WHEN MATCHED THEN UPDATE SET n = t.n + s.n",
	} {
		f.Add(seed)
	}
	const merge = "MERGE INTO r t USING (VALUES (3, 9, 'u'), (25, 0, 'd'), (40, 1, 'u'), (99, 1, 'u'), (500, NULL, 'i')) s(id, n, op) ON t.id = s.id "
	z := startFuzzed(f)
	f.Fuzz(func(t *testing.T, clauses string) {
		in := z.begin(t)
		before, _, err := z.run(t, "SELECT * FROM r", Options{})
		require.NoError(t, err)
		_, result, failure := z.run(t, merge+clauses, in)
		after, _, err := z.run(t, "SELECT * FROM r", in)
		require.NoError(t, err)
		if failure != nil {
			require.Equal(t, before, after)
			return
		}
		var counts txn.Merged
		text, err := json.Marshal(result.Outcome)
		require.NoError(t, errors.Join(err, json.Unmarshal(text, &counts)))
		require.Len(t, after, len(before)+int(counts.Inserted-counts.Deleted))
		gone := slices.DeleteFunc(before, func(row string) bool { return slices.Contains(after, row) })
		require.LessOrEqual(t, int64(len(gone)), counts.Updated+counts.Deleted)
	})
}
