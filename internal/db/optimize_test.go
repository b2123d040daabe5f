package db_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"flightd/internal/inspect"
	. "flightd/internal/servertest"
)

func TestAStoppedOptimizeKeepsItsFinishedBins(t *testing.T) {
	s := filled(t)
	stalled := stallFile(s, 2)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		<-stalled
		cancel()
	}()
	_, err := s.Run(ctx, "t", Optimize())
	RequireCode(t, err, codes.Canceled)
	s.Restart()

	require.EqualValues(t, "optimize", history(s, "t")[0].Operation)
	require.Len(t, s.Files("t"), 3)
	rest := s.Must("t", Optimize())
	require.Equal(t, 2, rest.FilesRemoved)
	require.EqualValues(t, 5, rest.Version)
	require.Equal(t, Sorted(seed), s.Rows("t"))
	s.RequireClean("t")
}

func TestPurgeFollowsRowsThatAnotherOptimizeMoved(t *testing.T) {
	t.Parallel()
	s, purge, erase := Start(t, Disk, brisk), Optimize().With("purge", true), Delete(IDs(3, 3))
	requirePurged := func(name string, statements ...Statement) {
		require.Equal(t, After(seed, statements...), s.Rows(name))
		for _, file := range Ask[inspect.FileList](s.Session, name, Action("files")).Files {
			require.Zero(t, file.DeletedRows, name)
		}
	}

	fill(s, "alone", "deleted_ratio_threshold", 1)
	commit := transact(s, "alone", Optimize())
	s.Must("alone", erase)
	resume := alone(s, "alone", purge)
	require.NoError(t, commit())
	require.NoError(t, resume())
	requirePurged("alone", erase)

	fill(s, "in a transaction", "deleted_ratio_threshold", 1)
	statements := []Statement{erase, purge, Update(IDs(4, 4), 1), Optimize().With("full", true), purge}
	id := s.Begin()
	awaitBackgroundOptimize(s, "in a transaction")
	for _, statement := range statements {
		s.Must("in a transaction", statement.In(id))
	}
	// Another writer commits whenever the transaction writes a file, and is never locked out.
	var files atomic.Int32
	s.Store.Intercept(func(op Op, do func() error) error {
		if createsDataFile(op) {
			files.Add(1)
			assert.NoError(t, s.Try("in a transaction", alter("properties", object{"auto_optimize": false})))
		}
		return do()
	})
	require.NoError(t, s.Commit(id))
	require.EqualValues(t, 3, files.Load(), "one file for the first purge and two for the second, each written once")
	requirePurged("in a transaction", statements...)
	s.RequireClean("alone", "in a transaction")
}

func TestBackgroundOptimizeHeedsPropertiesThatChangedDuringItsRound(t *testing.T) {
	t.Parallel()
	for name, value := range (object{"auto_optimize": false, "conflict_scope": "partition"}) {
		s := Start(t, Disk, brisk)
		fill(s, "a")
		fill(s, "b")
		setBoth := func(properties object) {
			id := s.Begin()
			s.Must("a", alter("properties", properties).In(id))
			s.Must("b", alter("properties", properties).In(id))
			require.NoError(t, s.Commit(id))
		}
		arrived, release := make(chan struct{}), make(chan struct{})
		arrive := sync.OnceFunc(func() { close(arrived) })
		s.Store.Intercept(func(op Op, do func() error) error {
			if createsDataFile(op) {
				arrive()
				<-release
			}
			return do()
		})
		setBoth(object{"auto_optimize": true})
		<-arrived
		setBoth(object{name: value})
		close(release)
		awaitIdleRound(s, "probe")
		require.Contains(t, []int64{s.Describe("a").Files, s.Describe("b").Files}, int64(4), "%s: the round had not reached one table", name)
	}
}
