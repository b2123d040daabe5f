package db_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	. "flightd/internal/servertest"
)

func TestATransactionKeepsFiltersOnlyUpToALimit(t *testing.T) {
	long := []any{"where", "id IN (?)", "params", []any{slices.Repeat([]int64{1e15}, 5000)}}
	reading := func(scans int, outcome func(t *testing.T, err error)) func(*testing.T, *Server, string) {
		return func(t *testing.T, s *Server, name string) {
			id := s.Begin()
			for range scans {
				require.Empty(t, s.Rows(name, append([]any{"transaction", id}, long...)...))
			}
			s.Must(name, Append(R(7, 1, 0)).In(id), Append(R(8, 1, 0)))
			outcome(t, s.Commit(id))
		}
	}
	scenarios(t, tests{
		"few scans":  reading(2, func(t *testing.T, err error) { require.NoError(t, err) }),
		"many scans": reading(8, func(t *testing.T, err error) { requireConflict(t, err, 4, "append") }),
		"many deletes": func(t *testing.T, s *Server, name string) {
			id := s.Begin()
			s.Must(name, Delete(IDs(1, 1)).In(id))
			var err error
			for i := 0; i < 200 && err == nil; i++ {
				err = s.Try(name, Action("delete", long...).In(id))
			}
			RequireCode(t, err, codes.ResourceExhausted, "commit it and begin another")
			require.NoError(t, s.Commit(id))
			require.Equal(t, After(seed, Delete(IDs(1, 1))), s.Rows(name))
		},
	})
}
