package db_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"flightd/internal/inspect"
	. "flightd/internal/servertest"
)

type tests = map[string]func(t *testing.T, s *Server, name string)

// openWrites returns a test for each way to hold each kind of write open.
func openWrites(test func(t *testing.T, s *Server, name string, statement Statement, commit func() error)) tests {
	all := tests{}
	for how, open := range openers {
		for _, kind := range kinds {
			if kind != "truncate" || how != "alone" {
				all[kind+" "+how] = func(t *testing.T, s *Server, name string) {
					statement := writeOf(kind, targets[sameRow], 100)
					test(t, s, name, statement, open(s, name, statement))
				}
			}
		}
	}
	return all
}

func TestRestoreConflictsWithWritesThatRead(t *testing.T) {
	scenarios(t, openWrites(func(t *testing.T, s *Server, name string, statement Statement, commit func() error) {
		s.Must(name, restore(2))
		if statement.Reads || statement.Action == "optimize" {
			requireConflict(t, commit(), 4, "restore")
			require.Equal(t, Sorted(seed[:6]), s.Rows(name))
		} else {
			require.NoError(t, commit())
			require.Equal(t, After(seed[:6], statement), s.Rows(name))
		}
	}))
}

func TestDropConflictsWithEveryOpenWrite(t *testing.T) {
	scenarios(t, openWrites(func(t *testing.T, s *Server, name string, _ Statement, commit func() error) {
		s.Must(name, Action("drop_table"), Append(R(7, 7, 7)))
		requireConflict(t, commit(), 4, "drop")
		require.Equal(t, []Row{R(7, 7, 7)}, s.Rows(name))
	}))
}

func TestHarmlessAlterationsConflictWithNothing(t *testing.T) {
	scenarios(t, openWrites(func(t *testing.T, s *Server, name string, statement Statement, commit func() error) {
		s.Must(name, alter("add_columns", object{"x": "int32"}), alter("cluster_by", "id"), alter("widen_columns", object{"x": "int64"}),
			alter("rename_columns", object{"x": "y"}), alter("properties", object{"layout": "hilbert"}))
		require.NoError(t, commit())
		require.Equal(t, After(seed, statement), s.Rows(name))
	}))
}

func TestRequestIDTakesEffectOnce(t *testing.T) {
	s := filled(t)
	statements := []Statement{restore(3), alter("cluster_by", "id")}
	for _, kind := range kinds {
		statements = append(statements, writeOf(kind, targets[sameRow], 100))
	}
	var outcomes []Outcome
	for i := range statements {
		statements[i] = statements[i].With("request_id", statements[i].String())
		outcomes = append(outcomes, s.Must("t", statements[i]))
		require.False(t, outcomes[i].Replayed)
		outcomes[i].Replayed = true
		require.Equal(t, outcomes[i], s.Must("t", statements[i]))
	}
	rows, version := s.Rows("t"), s.Describe("t").Version
	s.Vacuum("t")
	s.Restart()
	for i, statement := range statements {
		if mode, _ := statement.Body["mode"].(string); strings.HasPrefix(mode, "overwrite") {
			RequireCode(t, s.Try("t", statement), codes.InvalidArgument, "later truncate")
		} else {
			require.Equal(t, outcomes[i], s.Must("t", statement))
		}
		RequireCode(t, s.Try("t", statement.With("note", "other")), codes.InvalidArgument, "another command")
	}
	require.Equal(t, rows, s.Rows("t"))
	require.Equal(t, version, s.Describe("t").Version)
	s.RequireClean("t")
}

func TestHistoryAndTimeTravel(t *testing.T) {
	s := filled(t)
	s.Must("t", Update(IDs(1, 2), 1).With("note", "offset 7"))
	commits := Ask[inspect.History](s.Session, "t", Action("history")).Commits
	require.Len(t, commits, 4)
	require.Equal(t, inspect.Commit{
		Version: 4, Time: commits[0].Time, Operation: "update", Note: "offset 7", RowsAdded: 2, RowsRemoved: 2, FilesAdded: 1,
	}, commits[0])
	for i, rows := range [][]Row{After(seed, Update(IDs(1, 2), 1)), Sorted(seed), Sorted(seed[:6]), nil} {
		require.Equal(t, rows, s.Rows("t", "version", commits[i].Version))
		require.Equal(t, rows, s.Rows("t", "as_of", commits[i].Time))
	}
	require.Equal(t, Sorted(seed), s.Rows("t", "as_of", commits[0].Time.Add(-1)))
	s.Vacuum("t")
	for _, ticket := range [][]any{{"version", 3}, {"version", 5}, {"as_of", commits[1].Time}} {
		_, err := s.Scan(t.Context(), "t", ticket...)
		RequireCode(t, err, codes.NotFound, "has no version")
	}
	RequireCode(t, s.Try("t", restore(3)), codes.NotFound, "4 to 4")
}
