package db_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	. "flightd/internal/servertest"
)

func TestRequestIDDoesNotOutliveItsRows(t *testing.T) {
	row := R(7, 1, 0)
	adding, drop := Append(row).With("request_id", "load"), Action("drop_table")
	all := tests{
		"dropped": func(t *testing.T, s *Server, name string) {
			s.Must(name, adding, drop.With("request_id", "drop"), Create())
			require.False(t, s.Must(name, adding).Replayed)
			require.True(t, s.Must(name, drop.With("request_id", "drop")).Replayed)
			require.True(t, s.Must(name, adding).Replayed)
			require.Equal(t, []Row{row}, s.Rows(name))
		},
		"dropped by the same transaction": func(t *testing.T, s *Server, name string) {
			s.Must(name, adding)
			require.NoError(t, transact(s, name, drop, adding, drop, Create(), adding, adding)())
			require.True(t, s.Must(name, adding).Replayed)
			require.Equal(t, []Row{row}, s.Rows(name))
		},
		"brought back": func(t *testing.T, s *Server, name string) {
			s.Must(name, adding, Truncate(), restore(4), Append(R(8, 1, 0)), restore(6))
			require.True(t, s.Must(name, adding).Replayed)
			require.Equal(t, After(seed, adding), s.Rows(name))
			s.Must(name, restore(5))
			RequireCode(t, s.Try(name, adding), codes.InvalidArgument, "later truncate")
		},
		"a delete that was undone": func(t *testing.T, s *Server, name string) {
			deleting := Delete(IDs(1, 1)).With("request_id", "delete")
			s.Must(name, deleting, restore(3))
			RequireCode(t, s.Try(name, deleting), codes.InvalidArgument, "later restore")
		},
		"another count": func(t *testing.T, s *Server, name string) {
			s.Must(name, adding)
			RequireCode(t, s.Try(name, Append(row, row).With("request_id", "load")), codes.InvalidArgument, "of 1 rows", "has 2")
			require.True(t, s.Must(name, Append(R(9, 9, 9)).With("request_id", "load")).Replayed)
			require.Equal(t, After(seed, adding), s.Rows(name))
		},
		"another count at the same time": func(t *testing.T, s *Server, name string) {
			commit := alone(s, name, Append(row, row).With("request_id", "load"))
			s.Must(name, adding)
			RequireCode(t, commit(), codes.InvalidArgument, "of 1 rows", "has 2")
		},
	}
	for cause, undo := range map[string]Statement{"restore": restore(3), "truncate": Truncate(), "overwrite": Overwrite(seed...)} {
		all[cause] = func(t *testing.T, s *Server, name string) {
			s.Must(name, adding)
			id := s.Begin()
			pending := adding.With("request_id", "pending").In(id)
			s.Must(name, pending, undo.In(id))
			RequireCode(t, s.Try(name, adding.In(id)), codes.InvalidArgument, "later "+cause)
			RequireCode(t, s.Try(name, pending), codes.InvalidArgument, "later "+cause)
			require.NoError(t, s.Commit(id))
			s.Vacuum(name)
			s.Restart()
			RequireCode(t, s.Try(name, adding), codes.InvalidArgument, "later "+cause, "new request_id")
			s.Must(name, adding.With("request_id", "new"))
			require.Equal(t, []Row{row}, s.Rows(name, "where", "id = 7"))
		}
	}
	scenarios(t, all)
}
