package sql

import (
	"testing"

	"github.com/stretchr/testify/require"

	"flightd/internal/fault"
)

func TestAWriteDependsOnWhatItSelectedFromItsOwnTable(t *testing.T) {
	ctx, db := start(t)
	run := func(text string) {
		_, err := Run(ctx, db, Request{Statement: text})
		require.NoError(t, err)
	}
	for _, own := range []string{
		"UPDATE t SET q = (SELECT max(p) FROM t) + 1 WHERE a = 1",
		"DELETE FROM t WHERE a = 1 AND p < (SELECT max(p) FROM t)",
	} {
		for other, want := range map[string]error{
			"UPDATE t SET p = 0 WHERE a = 2":     fault.ErrConflict,
			"DELETE FROM t WHERE a = 2":          fault.ErrConflict,
			"INSERT INTO t (a, p) VALUES (1, 0)": fault.ErrConflict,
			"INSERT INTO t (a, p) VALUES (3, 9)": nil,
			"OPTIMIZE t":                         nil,
		} {
			run("TRUNCATE t")
			run("INSERT INTO t (a, p) VALUES (1, 1), (2, 2)")
			run("INSERT INTO t (a, p) VALUES (4, 1)")
			parsed, err := parse(own)
			require.NoError(t, err)
			c := &call{db: db, ctx: ctx, statement: parsed}
			require.NoError(t, c.startReads())
			run(other)
			_, err = c.command.run(c)
			c.planner.Close()
			require.ErrorIs(t, err, want, "%s, after %s", own, other)
		}
	}
}
