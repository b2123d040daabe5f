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

// openJobs returns a test for each way to hold each kind of job open.
func openJobs(test func(t *testing.T, s *Server, name string, statement Statement, commit func() error)) tests {
	all := tests{}
	for how, open := range openers {
		for _, kind := range kinds {
			if kind != "truncate" || how != "alone" {
				all[kind+" "+how] = func(t *testing.T, s *Server, name string) {
					statement := job(kind, aims[sameRow], 100)
					test(t, s, name, statement, open(s, name, statement))
				}
			}
		}
	}
	return all
}

func TestRestoreConflictsWithJobsThatRead(t *testing.T) {
	scenarios(t, openJobs(func(t *testing.T, s *Server, name string, statement Statement, commit func() error) {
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

func TestOptimizeCannotLoseARowThatARestoreRevived(t *testing.T) {
	s := filled(t)
	s.Must("t", Delete(IDs(3, 3)))
	commit := alone(s, "t", Optimize())
	s.Must("t", restore(3))
	requireConflict(t, commit(), 5, "restore")
	require.Equal(t, Sorted(seed), s.Rows("t"))
	s.RequireClean("t")
}

func TestDropConflictsWithEveryOpenWrite(t *testing.T) {
	scenarios(t, openJobs(func(t *testing.T, s *Server, name string, _ Statement, commit func() error) {
		s.Must(name, Action("drop_table"), Append(R(7, 7, 7)))
		requireConflict(t, commit(), 4, "drop")
		require.Equal(t, []Row{R(7, 7, 7)}, s.Rows(name))
	}))
}

func TestHarmlessAlterationsConflictWithNothing(t *testing.T) {
	scenarios(t, openJobs(func(t *testing.T, s *Server, name string, statement Statement, commit func() error) {
		s.Must(name, alter("add_columns", object{"x": "int32"}), alter("cluster_by", "id"), alter("widen_columns", object{"x": "int64"}),
			alter("rename_columns", object{"x": "y"}), alter("properties", object{"layout": "hilbert"}))
		require.NoError(t, commit())
		require.Equal(t, After(seed, statement), s.Rows(name))
	}))
}

func TestOptimizeLabelsItsOutputWithTheKeysThatItPlannedUnder(t *testing.T) {
	s := filled(t)
	commit := inTransaction(s, "t", Optimize())
	s.Must("t", alter("cluster_by", "id"))
	require.NoError(t, commit())
	require.Zero(t, s.Must("t", Optimize()).FilesRemoved)
	require.Equal(t, 2, s.Must("t", Optimize().With("full", true)).FilesRemoved)
}

func TestSingleStatementsCatchUp(t *testing.T) {
	all := tests{}
	for kind, statement := range map[string]Statement{
		"delete": Delete(IDs(2, 3)), "update": Update(IDs(2, 3), 100), "upsert": Upsert(R(2, 1, 0), R(3, 2, 0)),
	} {
		all[kind] = func(t *testing.T, s *Server, name string) {
			commit := alone(s, name, statement)
			rivals := []Statement{Append(R(2, 2, 1), R(40, 1, 1)), Optimize(), Append(R(3, 3, 1)), Delete(IDs(5, 5)), Optimize()}
			s.Must(name, rivals...)
			require.NoError(t, commit())
			require.Equal(t, After(After(seed, rivals...), statement), s.Rows(name))
		}
	}
	scenarios(t, all)
}

func TestExpectedVersion(t *testing.T) {
	at := func(version int64, statement Statement) Statement { return statement.With("expected_version", version) }
	all := tests{
		"optimize and properties change nothing": func(t *testing.T, s *Server, name string) {
			s.Must(name, Optimize(), alter("properties", object{"layout": "zorder"}), Delete(IDs(99, 99)), at(3, Append(R(7, 1, 0))))
			requireConflict(t, s.Try(name, at(3, Truncate())), 8, "append")
		},
		"columns count": func(t *testing.T, s *Server, name string) {
			s.Must(name, alter("add_columns", object{"x": "int8"}))
			requireConflict(t, s.Try(name, at(3, Append(R(7, 1, 0)))), 4, "alter")
			requireConflict(t, s.Try(name, at(3, Delete(IDs(1, 1)))), 4, "alter")
		},
		"with where only matching rows count": func(t *testing.T, s *Server, name string) {
			s.Must(name, Delete(IDs(11, 11)), Optimize(), Append(R(20, 1, 0)))
			s.Must(name, at(3, Update(IDs(1, 1), 1)), at(3, Delete(IDs(2, 2))), at(3, OverwriteWhere(IDs(3, 3), R(3, 1, 0))))
			requireConflict(t, s.Try(name, at(3, Delete(IDs(11, 12)))), 4, "delete")
			requireConflict(t, s.Try(name, at(3, OverwriteWhere(IDs(20, 21)))), 7, "append")
		},
		"a forgotten version conflicts": func(t *testing.T, s *Server, name string) {
			s.Must(name, Delete(IDs(11, 11)))
			s.Vacuum(name)
			requireConflict(t, s.Try(name, at(3, Delete(IDs(1, 1)))), 4, "delete")
		},
		"zero is the missing table": func(t *testing.T, s *Server, name string) {
			requireConflict(t, s.Try(name, at(0, Append(R(7, 1, 0)))), 3, "append")
			RequireCode(t, s.Try(name, at(9, Truncate())), codes.Aborted, "at version 3")
			RequireCode(t, s.Try("new", at(1, Append(R(7, 1, 0)))), codes.NotFound)
			commit := alone(s, "new", at(0, Append(R(7, 1, 0))))
			s.Must("new", at(0, Append(R(8, 1, 0))))
			requireConflict(t, commit(), 1, "append")
			require.Equal(t, []Row{R(8, 1, 0)}, s.Rows("new"))
		},
		"a failed statement expects nothing": func(t *testing.T, s *Server, name string) {
			id := s.Begin()
			RequireCode(t, s.Try(name, at(3, alter("drop_columns", "nope")).In(id)), codes.InvalidArgument)
			s.Must(name, Append(R(7, 1, 0)).In(id), Append(R(8, 1, 0)))
			require.NoError(t, s.Commit(id))
		},
	}
	for how, open := range openers {
		all["rivals while open, "+how] = func(t *testing.T, s *Server, name string) {
			whole, apart, matching := open(s, name, at(3, Append(R(7, 1, 0)))), open(s, name, at(3, Delete(IDs(3, 3)))), open(s, name, at(3, Update(IDs(4, 4), 1)))
			s.Must(name, Append(R(4, 1, 0)))
			requireConflict(t, whole(), 4, "append")
			requireConflict(t, matching(), 4, "append")
			require.NoError(t, apart())
			require.Equal(t, After(seed, Append(R(4, 1, 0)), Delete(IDs(3, 3))), s.Rows(name))
		}
	}
	scenarios(t, all)
}

func TestRequestIDTakesEffectOnce(t *testing.T) {
	s := filled(t)
	statements := []Statement{restore(3), alter("cluster_by", "id")}
	for _, kind := range kinds {
		statements = append(statements, job(kind, aims[sameRow], 100))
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

func TestRequestIDAmongRivals(t *testing.T) {
	adding := func(id string) Statement { return Append(R(7, 1, 0)).With("request_id", id) }
	once := After(seed, adding(""))
	scenarios(t, tests{
		"twins": func(t *testing.T, s *Server, name string) {
			commit := alone(s, name, adding(name))
			s.Must(name, adding(name))
			require.NoError(t, commit())
			require.Equal(t, once, s.Rows(name))
		},
		"repeated in a transaction": func(t *testing.T, s *Server, name string) {
			id := s.Begin()
			require.False(t, s.Must(name, adding(name).In(id)).Replayed)
			require.True(t, s.Must(name, adding(name).In(id)).Replayed)
			RequireCode(t, s.Try(name, Truncate().With("request_id", name).In(id)), codes.InvalidArgument, "another command")
			commit := Action("commit", "request_id", "commit "+name).In(id)
			require.Equal(t, Outcome{Versions: map[string]int64{name: 4}}, s.Must("", commit))
			again := s.Must("", commit)
			require.True(t, again.Replayed && again.Versions[name] == 4, again)
			again = s.Must(name, adding(name).In(s.Begin()))
			require.True(t, again.Replayed && again.Version == 4, again)
			require.Equal(t, once, s.Rows(name))
		},
		"rolled back": func(t *testing.T, s *Server, name string) {
			id := s.Begin()
			s.Must(name, adding(name).In(id))
			s.Must("", Action("rollback").In(id))
			require.False(t, s.Must(name, adding(name)).Replayed)
			require.Equal(t, once, s.Rows(name))
		},
		"in two transactions": func(t *testing.T, s *Server, name string) {
			first, second := inTransaction(s, name, adding(name)), inTransaction(s, name, adding(name))
			require.NoError(t, first())
			RequireCode(t, second(), codes.Aborted, "request_id")
			require.Equal(t, once, s.Rows(name))
		},
	})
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
