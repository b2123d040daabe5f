package db_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	. "flightd/internal/servertest"
)

var (
	withX = SchemaOf("id", "p", "v", "x")
	addX  = alter("add_columns", object{"x": "int32"})
	dropX = alter("drop_columns", "x")
)

// sendingX returns an upload like another, whose rows have a column x that it adds if need be.
func sendingX(like func(...Row) Statement, rows ...Row) Statement {
	s := like(rows...).With("add_columns", true)
	s.Batch = Batch(withX, rows...)
	return s
}

func setX(f Filter, column string) Statement {
	return Set(f, column, "id + 1", func(r Row) Row {
		r.X = r.ID + 1
		return r
	})
}

func xIs(x int64) Filter {
	return Filter{SQL: fmt.Sprint("x = ", x), Matches: func(r Row) bool { return r.X == x }}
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

func TestColumnsChangeUnderAnOpenJob(t *testing.T) {
	t.Parallel()
	row := Row{ID: 7, P: 1, X: 5}
	for how, open := range openers {
		under := func(statement, rival Statement, check func(*testing.T, error, []Row)) func(*testing.T, *Server, string) {
			return func(t *testing.T, s *Server, name string) {
				s.Must(name, addX, sendingX(Append, Row{ID: 8, P: 1, X: 5}, Row{ID: 9, P: 1, X: 6}))
				commit := open(s, name, statement)
				s.Must(name, rival)
				err := commit()
				check(t, err, s.Rows(name, "where", IDs(7, 9).SQL))
			}
		}
		gives := func(want ...Row) func(*testing.T, error, []Row) {
			return func(t *testing.T, err error, rows []Row) {
				require.NoError(t, err)
				require.Equal(t, want, rows)
			}
		}
		conflicts := func(t *testing.T, err error, rows []Row) {
			requireConflict(t, err, 6, "alter")
			require.Equal(t, []Row{R(8, 1, 0), R(9, 1, 0)}, rows)
		}
		renameX, widenX := alter("rename_columns", object{"x": "y"}), alter("widen_columns", object{"x": "int64"})
		eight, nine := Row{ID: 8, P: 1, X: 5}, Row{ID: 9, P: 1, X: 6}
		t.Run(how, func(t *testing.T) {
			scenarios(t, tests{
				"rename under an upload":     under(sendingX(Append, row), renameX, gives(row, eight, nine)),
				"widen under an upload":      under(sendingX(Append, row), widenX, gives(row, eight, nine)),
				"rename under a filter":      under(Delete(xIs(5)), renameX, gives(nine)),
				"drop under an upload":       under(sendingX(Append, row), dropX, conflicts),
				"drop under a filter":        under(Delete(xIs(5)), dropX, conflicts),
				"drop under an assignment":   under(setX(IDs(8, 8), "x"), dropX, conflicts),
				"drop that no upload names":  under(Append(R(7, 1, 0)), dropX, gives(R(7, 1, 0), R(8, 1, 0), R(9, 1, 0))),
				"drop that no update names":  under(Update(IDs(8, 8), 1), dropX, gives(R(8, 1, 1), R(9, 1, 0))),
				"drop under an optimize":     under(Optimize(), dropX, gives(R(8, 1, 0), R(9, 1, 0))),
				"widen under an optimize":    under(Optimize(), widenX, gives(eight, nine)),
				"widen that no update names": under(Update(IDs(8, 8), 1), widenX, gives(Row{ID: 8, P: 1, V: 1, X: 5}, nine)),
				"widen under a filter": under(Delete(xIs(5)), widenX, func(t *testing.T, err error, rows []Row) {
					if how == "alone" {
						gives(nine)(t, err, rows)
					} else {
						requireConflict(t, err, 6, "alter")
					}
				}),
			})
		})
	}
}

func TestTransactionsThatAlter(t *testing.T) {
	scenarios(t, tests{
		"beside an append": func(t *testing.T, s *Server, name string) {
			commit := transact(s, name, addX, setX(IDs(1, 2), "x"), alter("rename_columns", object{"x": "y"}))
			s.Must(name, Append(R(7, 1, 0)))
			require.NoError(t, commit())
			require.Equal(t, After(seed, Append(R(7, 1, 0)), setX(IDs(1, 2), "y")), s.Rows(name))
		},
		"beside another": func(t *testing.T, s *Server, name string) {
			commit := transact(s, name, addX)
			s.Must(name, addX)
			requireConflict(t, commit(), 4, "alter")
		},
		"a column that it uploaded and carried": func(t *testing.T, s *Server, name string) {
			s.Must(name, addX)
			commit := transact(s, name, sendingX(Append, Row{ID: 7, P: 1, X: 5}), Update(IDs(7, 7), 1))
			s.Must(name, dropX, addX)
			requireConflict(t, commit(), 5, "alter")
		},
		"a column that a scan read": func(t *testing.T, s *Server, name string) {
			s.Must(name, addX)
			reader, bystander := s.Begin(), s.Begin()
			s.Rows(name, "transaction", reader)
			s.Rows(name, "transaction", bystander, "columns", "id", "where", "id = 1")
			s.Must(name, Append(R(7, 1, 0)).In(reader), Append(R(8, 1, 0)).In(bystander), dropX)
			requireConflict(t, s.Commit(reader), 5, "alter")
			require.NoError(t, s.Commit(bystander))
		},
	})
}

func TestJobsRaceToAddOneColumn(t *testing.T) {
	mine, theirs := Row{ID: 7, P: 1, X: 5}, Row{ID: 8, P: 1, X: 5}
	rival := sendingX(Append, theirs)
	// The job takes effect as if it had come second or, if it may, conflicts and leaves nothing.
	race := func(mayConflict bool, open func(*Server, string) func() error, statements ...Statement) func(*testing.T, *Server, string) {
		return func(t *testing.T, s *Server, name string) {
			commit := open(s, name)
			s.Must(name, rival)
			if want := After(seed, rival); mayConflict {
				requireConflict(t, commit(), 4, "append")
				require.Equal(t, want, s.Rows(name))
			} else {
				require.NoError(t, commit())
				require.Equal(t, After(want, statements...), s.Rows(name))
			}
			require.Len(t, s.Describe(name).Columns, 4)
		}
	}
	single := func(statement Statement) func(*testing.T, *Server, string) {
		return race(false, func(s *Server, name string) func() error { return alone(s, name, statement) }, statement)
	}
	several := func(conflicts bool, statements ...Statement) func(*testing.T, *Server, string) {
		return race(conflicts, func(s *Server, name string) func() error { return transact(s, name, statements...) }, statements...)
	}
	upsertOnX := sendingX(Upsert, mine).With("on", "x")
	upsertOnX.Removes = xIs(5).Matches
	scenarios(t, tests{
		"append":          single(sendingX(Append, mine)),
		"upsert on it":    single(upsertOnX),
		"overwrite by it": single(sendingX(func(rows ...Row) Statement { return OverwriteWhere(xIs(5), rows...) }, mine)),
		"two appends":     several(false, sendingX(Append, mine), sendingX(Append, mine)),
		"then a delete":   several(true, sendingX(Append, mine), Delete(xIs(5))),
		"then an update":  several(true, sendingX(Append, mine), Update(IDs(7, 7), 1)),
		"then a scan of it": race(true, func(s *Server, name string) func() error {
			id := s.Begin()
			s.Must(name, sendingX(Append, mine).In(id))
			require.Equal(s.T, []Row{mine}, s.Rows(name, "where", "x = 5", "transaction", id))
			return func() error { return s.Commit(id) }
		}),
	})
}

func TestUploadsRaceToCreateATable(t *testing.T) {
	t.Parallel()
	s := Start(t, Disk)
	reordered := Append(R(3, 2, 0))
	reordered.Batch = Batch(SchemaOf("V", "P", "ID"), R(0, 2, 3))
	statements := []Statement{Append(R(1, 1, 0), R(2, 2, 0)), reordered, Upsert(R(1, 1, 5)), OverwriteWhere(InPartition(1), R(4, 1, 0)), Append(R(5, 3, 0))}
	var commits []func() error
	for _, statement := range statements[:4] {
		commits = append(commits, alone(s, "t", statement))
	}
	commits = append(commits, inTransaction(s, "t", statements[4]))
	creator, misfit := inTransaction(s, "t", Create()), alone(s, "t", Upload(Batch(SchemaOf("other"), R(1, 0, 0))))

	s.Must("t", Create().With("partition_by", "p"))
	for i, commit := range commits {
		require.NoError(t, commit())
		require.Equal(t, After(nil, statements[:i+1]...), s.Rows("t"))
	}
	requireConflict(t, creator(), 1, "create")
	RequireCode(t, misfit(), codes.InvalidArgument, "other")
	s.RequireClean("t")
}

func TestReplaceSchema(t *testing.T) {
	s := filled(t)
	fits, lacks := alone(s, "t", Upload(Batch(SchemaOf("id", "p"), R(7, 1, 0)))), alone(s, "t", Append(R(8, 1, 0)))
	s.Must("t", Upload(Batch(SchemaOf("id", "p", "w"), R(1, 2, 3))).With("mode", "overwrite", "replace_schema", true))
	require.NoError(t, fits())
	requireConflict(t, lacks(), 4, "overwrite")
	require.Equal(t, []Row{R(1, 2, 3), R(7, 1, 0)}, s.Rows("t"))
	d := s.Describe("t")
	require.Equal(t, [][]string{{"p"}, {}}, [][]string{d.PartitionBy, d.ClusterBy})
	require.Equal(t, Sorted(seed), s.Rows("t", "version", 3))
	s.RequireClean("t")
}
