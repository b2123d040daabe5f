package db_test

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"flightd/internal/db"
	. "flightd/internal/servertest"
)

var errInjected = errors.New("injected fault")

// A commitKind changes the table that it is given, and perhaps creates its twin.
type commitKind struct {
	run        func(s *Server, name string) error
	rows, twin []Row
}

func twin(name string) string { return name + " twin" }

func commitKinds() map[string]commitKind {
	all := map[string]commitKind{}
	single := func(statement Statement, rows []Row) commitKind {
		return commitKind{run: func(s *Server, name string) error { return s.Try(name, statement) }, rows: rows}
	}
	for _, kind := range kinds {
		statement := writeOf(kind, targets[sameRow], 100)
		all[kind] = single(statement, After(seed, statement))
	}
	all["restore"] = single(restore(2), Sorted(seed[:6]))
	all["alter"] = single(alter("drop_columns", "v").With("cluster_by", "id"), After(seed, Set(All, "v", "", func(r Row) Row { return R(r.ID, r.P, 0) })))
	all["creating upload"] = commitKind{
		run: func(s *Server, name string) error { return s.Try(twin(name), Append(seed...)) }, rows: Sorted(seed), twin: Sorted(seed),
	}
	statements := []Statement{Delete(IDs(3, 3)), writeOf("optimize", targets[sameRow], 0)}
	all["transaction"] = commitKind{rows: After(seed, statements...), twin: seed[:1], run: func(s *Server, name string) error {
		id := s.Begin()
		err := s.Try(twin(name), Append(seed[0]).In(id))
		for _, statement := range statements {
			err = errors.Join(err, s.Try(name, statement.In(id)))
		}
		if err != nil {
			return errors.Join(err, s.Try("", Action("rollback").In(id)))
		}
		return s.Commit(id)
	}}
	return all
}

// require checks that the commit is there whole, or not at all. It returns the tables that exist.
func (k commitKind) require(s *Server, name string, whole bool) (tables []string) {
	s.T.Helper()
	rows, err := s.Scan(s.T.Context(), twin(name))
	if whole && k.twin != nil {
		require.NoError(s.T, err)
		require.Equal(s.T, k.twin, rows)
		tables = append(tables, twin(name))
	} else {
		RequireCode(s.T, err, codes.NotFound)
	}
	if whole {
		require.Equal(s.T, k.rows, s.Rows(name))
	} else {
		require.Equal(s.T, Sorted(seed), s.Rows(name))
		require.EqualValues(s.T, 3, s.Describe(name).Version)
	}
	return append(tables, name)
}

// A failure says what becomes of the nth operation, when the kth is the first to fail.
type failure func(n, k int64, do func() error) error

var failures = map[string]failure{
	"once": func(n, k int64, do func() error) error {
		if n == k {
			return errInjected
		}
		return do()
	},
	"for good, after taking effect": func(n, k int64, do func() error) error {
		if n < k {
			return do()
		} else if n == k {
			_ = do()
		}
		return errInjected
	},
}

func TestEveryStoreFailureLeavesACommitWholeOrAbsent(t *testing.T) {
	onEachBackend(t, func(t *testing.T, backend Backend) {
		for name, kind := range commitKinds() {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				s := Start(t, backend)
				for how, fail := range failures {
					for k := int64(1); failAt(s, fmt.Sprint(how, k), kind, k, fail); k++ {
					}
				}
				s.RequireClean()
			})
		}
	})
}

// failAt runs a commit on a new table, and reports whether it got as far as the kth operation.
func failAt(s *Server, name string, kind commitKind, k int64, fail failure) bool {
	fill(s, name)
	before := s.Files(name) // The store may also hold, for a while, a put that landed late.
	var n atomic.Int64
	s.Store.Intercept(func(_ Op, do func() error) error { return fail(n.Add(1), k, do) })
	err := kind.run(s, name)
	s.Store.Intercept(nil)
	reached := n.Load() >= k
	if err != nil {
		require.True(s.T, reached, err)
		require.ErrorContains(s.T, err, errInjected.Error())
		s.RequireStored(before)
	}
	for _, table := range kind.require(s, name, err == nil) {
		s.Must(table, Action("drop_table"))
	}
	s.RequireStored(nil)
	return reached
}

// failingManifest starts a server whose next write of heads goes through the function in next.
func failingManifest(t *testing.T, backend Backend) (s *Server, next *atomic.Pointer[func(func() error) error]) {
	next = new(atomic.Pointer[func(func() error) error])
	return Start(t, backend, func(o *db.Options) {
		o.Manifest.AroundWrite = func(heads int, write func() error) error {
			if heads == 0 { // The background stores summaries of filters at any time.
				return write()
			} else if around := next.Swap(nil); around != nil {
				return (*around)(write)
			}
			return write()
		}
	}), next
}

func failingWrite(lands bool) *func(func() error) error {
	return new(func(write func() error) error {
		if lands {
			return errors.Join(write(), errInjected)
		}
		return errInjected
	})
}

func TestManifestFailureLeavesACommitWholeOrAbsent(t *testing.T) {
	onEachBackend(t, func(t *testing.T, backend Backend) {
		for _, lands := range []bool{false, true} {
			s, next := failingManifest(t, backend)
			all := commitKinds()
			for name, kind := range all {
				fill(s, name)
				next.Store(failingWrite(lands))
				require.ErrorContains(t, kind.run(s, name), "may or may not have landed")
				kind.require(s, name, lands)
			}
			s.Restart()
			var tables []string
			for name, kind := range all {
				tables = append(tables, kind.require(s, name, lands)...)
			}
			s.RequireClean(tables...)
		}
	})
}

func TestRequestIDSettlesAnUncertainCommit(t *testing.T) {
	t.Parallel()
	s, next := failingManifest(t, Disk)
	for i, lands := range []bool{false, true} {
		statement := Append(seed[i]).With("request_id", fmt.Sprint(i))
		next.Store(failingWrite(lands))
		require.Error(t, s.Try("t", statement))
		require.Equal(t, lands, s.Must("t", statement).Replayed)
	}
	require.Equal(t, seed[:2], s.Rows("t"))
}

func TestFailedVacuumOrDropCanBeRepeated(t *testing.T) {
	onEachBackend(t, func(t *testing.T, backend Backend) {
		s, next := failingManifest(t, backend)
		vacuum := Action("vacuum", "retain_seconds", 0)
		for _, lands := range []bool{false, true} {
			fill(s, "t")
			s.Must("t", Optimize())
			next.Store(failingWrite(lands))
			require.Error(t, s.Try("t", vacuum))
			s.Must("t", vacuum)
			s.RequireStored(s.Files("t"))
			require.Equal(t, Sorted(seed), s.Rows("t"))

			next.Store(failingWrite(lands))
			require.Error(t, s.Try("t", Action("drop_table")))
			require.Equal(t, lands, s.Try("t", Action("drop_table")) != nil)
			s.RequireStored(nil)
		}

		fill(s, "t")
		s.Must("t", Optimize())
		s.Store.Intercept(func(Op, func() error) error { return errInjected })
		require.Error(t, s.Try("t", vacuum))
		s.Store.Intercept(nil)
		s.RequireClean("t")
	})
}

func TestReadErrorNeverShortensAScan(t *testing.T) {
	onEachBackend(t, func(t *testing.T, backend Backend) {
		s := Start(t, backend)
		fill(s, "t")
		for k := int64(1); ; k++ {
			s.Restart() // It forgets the footers.
			var n atomic.Int64
			s.Store.Intercept(func(op Op, do func() error) error {
				if op.Kind != "ReadAt" {
					return do()
				}
				return failures["once"](n.Add(1), k, do)
			})
			rows, err := s.Scan(t.Context(), "t")
			if n.Load() < k {
				require.Equal(t, Sorted(seed), rows)
				require.Greater(t, k, int64(8))
				return
			}
			require.ErrorContains(t, err, errInjected.Error())
		}
	})
}
