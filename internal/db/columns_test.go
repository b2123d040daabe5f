package db_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	. "flightd/internal/servertest"
)

var addX = alter("add_columns", object{"x": "int32"})

func setX(f Filter, column string) Statement {
	return Set(f, column, "id + 1", func(r Row) Row {
		r.X = r.ID + 1
		return r
	})
}

func TestOldFilesFollowAColumnsID(t *testing.T) {
	s := filled(t)
	s.Must("t", addX, setX(IDs(1, 1), "x"))
	want, files := After(seed, setX(IDs(1, 1), "x")), s.Files("t")
	s.Must("t", alter("rename_columns", object{"x": "y"}), alter("widen_columns", object{"y": "int64"}))
	require.Equal(t, want[:1], s.Rows("t", "where", "y = 2"))
	require.Equal(t, want[1:], s.Rows("t", "where", "y IS NULL"))
	s.Must("t", alter("drop_columns", "y"))
	s.Restart()
	s.Must("t", addX)
	require.Equal(t, Sorted(seed), s.Rows("t", "where", "x IS NULL"))
	require.Equal(t, files, s.Files("t"))
	s.Must("t", Optimize(), restore(5))
	require.Equal(t, want, s.Rows("t"))
}
