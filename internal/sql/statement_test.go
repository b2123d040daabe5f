package sql

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"flightd/internal/expr/syntax"
	"flightd/internal/fault"
)

var accepted = []struct {
	text, command, tables string
	placeholders          int
}{
	{"select 1;", "*sql.selection", "", 0},
	{"SELECT a, b c, ? AS d, x.*, count(*) FROM `dbo`.\"a b\" VERSION AS OF ? x WHERE a IN (?, ?) LIMIT ?", "*sql.selection", "dbo.a b", 5},
	{"SELECT count, timestamp FROM version timestamp -- ?", "*sql.selection", "version", 0},
	{`SELECT '?' FROM "".t /* ? */`, "*sql.selection", "t", 0},
	{"EXPLAIN SELECT * FROM t WHERE a IS DISTINCT FROM ?", "sql.explain", "t", 1},
	{"INSERT INTO t (a, b) VALUES (1, ?), (?, 2)", "*sql.insert", "t", 2},
	{"INSERT OVERWRITE TABLE t PARTITION (p = ?, q) SELECT * FROM u", "*sql.insert", "t u", 1},
	{"UPDATE t x SET a = ?, b = x.a + 1 WHERE c = ?", "*sql.update", "t", 2},
	{"DELETE FROM t", "sql.deletion", "t", 0},
	{"TRUNCATE t PARTITION (p = 1)", "*sql.truncation", "t", 0},
	{"CREATE TABLE if (not INT, s STRUCT<a: ARRAY<MAP<INT, DECIMAL(3, 1)>>> NOT NULL) CLUSTER BY (s.a)", "*sql.creation", "if", 0},
	{"CREATE TABLE IF NOT EXISTS t TBLPROPERTIES ('layout' = zorder) AS SELECT * FROM u", "*sql.creation", "t u", 0},
	{"ALTER TABLE t ADD a INT, b DOUBLE PRECISION", "*sql.alteration", "t", 0},
	{"ALTER TABLE t ALTER a SET DATA TYPE BIGINT", "*sql.alteration", "t", 0},
	{"DROP TABLE IF EXISTS a.b.c", "sql.drop", "a.b.c", 0},
	{"RESTORE t TO TIMESTAMP AS OF TIMESTAMP '2025-01-01'", "sql.restoration", "t", 0},
	{"OPTIMIZE t FULL WHERE a > ? DRY RUN", "*sql.optimization", "t", 1},
	{"VACUUM t RETAIN ? HOURS", "*sql.vacuum", "t", 1},
	{"SET Layout = DEFAULT", "sql.setting", "", 0},
	{"RESET ALL", "sql.setting", "", 0},
	{"SHOW TABLES FROM dbo LIKE ?", "sql.showTables", "", 1},
	{"DESCRIBE history", "*sql.description", "history", 0},
	{"DESCRIBE HISTORY version", "*sql.description", "version", 0},
	{"DESCRIBE detail VERSION AS OF 1", "*sql.description", "detail", 0},
	{"DESC history.t", "*sql.description", "history.t", 0},
}

func TestParse(t *testing.T) {
	for _, c := range accepted {
		t.Run(c.text, func(t *testing.T) {
			s, err := parse(c.text)
			require.NoError(t, err)
			var tables []string
			for _, table := range s.tables {
				tables = append(tables, table.text)
			}
			require.Equal(t, []any{c.command, c.tables, c.placeholders}, []any{fmt.Sprintf("%T", s.command), strings.Join(tables, " "), s.placeholders})
		})
	}
}

// refused holds texts with a ^ where the error lies, and a part of its message.
var refused = map[string]string{
	"^":                                               "expected a statement",
	"^SELCT 1":                                        `did you mean "SELECT"`,
	"^BEGIN":                                          "use your driver's",
	"SELECT 1; ^DROP TABLE t":                         "one statement at a time",
	"SELECT ^FROM t":                                  "expected a column",
	"SELECT *^":                                       "expected FROM",
	"SELECT 'é' FROM t WHERE ^'open":                  "never closed",
	"DELETE FROM t WHERE a = 1 ^b = 2":                "expected the end",
	"DELETE FROM t ^WHER a = 1":                       `did you mean "WHERE"`,
	"INSERT INTO t ^VALUE (1)":                        `did you mean "VALUES"`,
	"INSERT INTO t VALUES (1 ^2)":                     `expected "," or ")"`,
	"CREATE TABLE t^":                                 "expected the columns",
	"CREATE TABLE t (a ^BIGGINT)":                     `did you mean "bigint"`,
	"CREATE TABLE t (a ^DECIMAL(99, 2))":              "precision",
	"CREATE TABLE t (a INT) ^AS SELECT 1":             "leave out their list",
	"CREATE TABLE t (a INT) ^CLUSTERED BY (a)":        `did you mean "CLUSTER"`,
	"CREATE TABLE t CLUSTER BY (a) ^CLUSTER BY (b)":   "comes twice",
	"ALTER TABLE t ADD COLUMN ^a INT NOT NULL":        "cannot be NOT NULL",
	"ALTER TABLE t SET TBLPROPERTIES (^layuot = 'x')": `did you mean "layout"`,
	"SET ^min_offending_files = 1":                    "at least 2",
	"SET ^retain_seconds = 1":                         "no effect",
	"TRUNCATE t PARTITION (^p)":                       "needs a value",
	"VACUUM t RETAIN 1 ^WEEK":                         "HOURS",
	"RESTORE t TO ^3":                                 "VERSION AS OF",
	"OPTIMIZE t ^ZORDER BY (a)":                       "CLUSTER BY",
	"SELECT * FROM t LEFT ^JOIN u ON a = b":           "leaves joins to an engine",
	"CREATE ^INDEX i ON t (a)":                        "index_columns",
	"SHOW ^INDEXES FROM t":                            "DESCRIBE DETAIL",
	"CREATE TABLE t (a INT NOT NULL ^DEFAULT 1)":      "no default",
	"CREATE TABLE t (a INT, ^PRIMARY KEY (a))":        "MERGE",
	"SELECT * FROM t^, u":                             "DuckDB",
	"SELECT a FROM t ^UNION SELECT a FROM u":          "DuckDB",
	"SELECT sum(a) ^OVER () FROM t":                   "window functions",
	"WITH ^RECURSIVE u AS (SELECT 1) SELECT 1":        "RECURSIVE",
	"SELECT ^DISTINCT ON (a) b FROM t":                "arg_max",
	"SELECT a FROM t ORDER BY a NULLS ^FRIST":         "FIRST",
}

func TestParseErrors(t *testing.T) {
	for parameterized, message := range refused {
		t.Run(parameterized, func(t *testing.T) {
			before, after, _ := strings.Cut(parameterized, "^")
			_, err := parse(before + after)
			require.ErrorIs(t, err, fault.ErrInvalid)
			require.ErrorContains(t, err, fmt.Sprintf("at position %d ", len([]rune(before))+1))
			require.ErrorContains(t, err, message)
		})
	}
}

func TestLimits(t *testing.T) {
	_, err := parse("SELECT 1" + strings.Repeat(" ", MaxStatementBytes))
	require.ErrorIs(t, err, fault.ErrExhausted)
	for _, deep := range []string{"CREATE TABLE t (a " + strings.Repeat("ARRAY<", 1e5), "SELECT " + strings.Repeat("(", 1e5)} {
		_, err = parse(deep)
		require.ErrorContains(t, err, "levels deep")
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range accepted {
		f.Add(c.text)
	}
	for parameterized := range refused {
		f.Add(strings.Replace(parameterized, "^", "", 1))
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := parse(text)
		if errors.Is(err, fault.ErrExhausted) {
			return
		} else if err != nil {
			require.ErrorContains(t, err, "at position ")
			return
		}
		require.NotNil(t, s.command)
		seen := map[int]bool{}
		for _, e := range s.parameterized {
			again, err := parse("SELECT " + text[e.from:e.to])
			require.NoError(t, err)
			require.Equal(t, again.placeholders, e.endParam-e.firstParam)
			for n := range e.All() {
				if n.Kind == syntax.Param {
					require.False(t, seen[n.Index])
					seen[n.Index] = true
				}
			}
		}
		require.Len(t, seen, s.placeholders)
	})
}
