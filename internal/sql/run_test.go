package sql

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"flightd/internal/auth"
	"flightd/internal/db"
	"flightd/internal/fault"
)

// start returns a store with the tables t and u, and the owner's context.
func start(t testing.TB) (context.Context, *db.DB) {
	ctx := auth.With(context.Background(), auth.Owner)
	db, err := db.Open(ctx, db.Options{Dir: t.TempDir(), MemoryBytes: 256 << 20})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	for _, text := range []string{
		"CREATE TABLE t (a INT, b STRING, c DATE, p INT, q DOUBLE) PARTITIONED BY (p, q)",
		"CREATE TABLE u AS SELECT 1 AS a",
	} {
		_, err := Run(ctx, db, Request{Statement: text})
		require.NoError(t, err)
	}
	return ctx, db
}

func TestPrepareFindsTheTypesOfParameters(t *testing.T) {
	ctx, db := start(t)
	for text, want := range map[string]string{
		"SELECT ? FROM t VERSION AS OF ? x WHERE ? < x.c AND a IN (?, ?) LIMIT ?":    "utf8 int64 date32 int32 int32 int64",
		"DELETE FROM t WHERE ? OR b LIKE ? OR a + ? > ? OR c = CAST(? AS DATE)":      "bool utf8 int32 int32 utf8",
		"UPDATE t SET c = ?, q = coalesce(?, 1) WHERE q BETWEEN ? AND ?":             "date32 float64 float64 float64",
		"INSERT INTO t PARTITION (q = ?) (c, a) VALUES (?, ?), (NULL, ?)":            "float64 date32 int32 int32",
		"INSERT INTO t (c, a) SELECT ?, a FROM u WHERE a = ?":                        "date32 int32",
		"CREATE TABLE fresh AS SELECT * FROM t TIMESTAMP AS OF ? WHERE lower(b) = ?": "timestamp utf8",
	} {
		signature, err := Prepare(ctx, db, text, "")
		require.NoError(t, err, text)
		var types []string
		for _, field := range signature.Parameters {
			types = append(types, field.Type.Name())
		}
		require.Equal(t, want, strings.Join(types, " "), text)
	}
}

func TestEveryTableOfAStatementNeedsItsRight(t *testing.T) {
	ctx, db := start(t)
	ctx = auth.With(ctx, &auth.Principal{Grants: auth.Grants{Write: []string{"t"}}})
	for _, text := range []string{"INSERT INTO t (a) SELECT a FROM u", "DESCRIBE u", "DELETE FROM u"} {
		_, err := Run(ctx, db, Request{Statement: text})
		require.ErrorIs(t, err, fault.ErrDenied, text)
	}
	_, err := Prepare(ctx, db, "SELECT * FROM u", "")
	require.ErrorIs(t, err, fault.ErrDenied)
}

func BenchmarkInsertValues(b *testing.B) {
	ctx, db := start(b)
	rows := make([]string, 10_000)
	for i := range rows {
		rows[i] = fmt.Sprintf("(%d, 'row %d', '2025-01-31', 1, 0.5)", i, i)
	}
	request := Request{Statement: "INSERT INTO t VALUES " + strings.Join(rows, ", ")}
	for b.Loop() {
		_, err := Run(ctx, db, request)
		require.NoError(b, err)
	}
}
