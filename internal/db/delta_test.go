package db_test

import (
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	. "flightd/internal/servertest"
	"flightd/internal/snapshot"
)

// published returns the commits in the store's Delta logs, oldest first.
func published(s *Server) (commits []string) {
	ctx, st := context.Background(), s.Store.Store
	entries, _ := st.List(ctx, snapshot.DataDir)
	for _, entry := range entries {
		content := make([]byte, entry.Bytes)
		if path.Ext(entry.Path) == ".json" && st.ReadAt(ctx, entry.Path, content, 0) == nil {
			commits = append(commits, string(content))
		}
	}
	return commits
}

// awaitPublished waits until the log shows a version of the table, or for 0 until there is none.
func awaitPublished(s *Server, version int64) {
	s.T.Helper()
	require.Eventually(s.T, func() bool {
		var first struct {
			CommitInfo struct{ FlightdVersion int64 }
		}
		commits := published(s)
		if len(commits) > 0 && json.NewDecoder(strings.NewReader(commits[len(commits)-1])).Decode(&first) != nil {
			return false
		}
		return first.CommitInfo.FlightdVersion == version
	}, Patience, 5*time.Millisecond)
}

func failWrites(op Op, do func() error) error {
	if op.Kind == "Finish" {
		return errInjected
	}
	return do()
}

func TestALogThatCannotBeWrittenGoesAndComesBack(t *testing.T) {
	onEachBackend(t, func(t *testing.T, backend Backend) {
		s := Start(t, backend)
		fill(s, "t")
		awaitPublished(s, 3)
		s.Store.InterceptLog(failWrites)
		s.Must("t", Delete(IDs(1, 1)))
		awaitPublished(s, 0)
		described := s.Describe("t")
		require.Nil(t, described.DeltaLocation)
		require.Contains(t, *described.DeltaReason, errInjected.Error())
		s.Store.InterceptLog(nil)
		awaitPublished(s, 4)
	})
}

func TestAShortOutageCostsNoVersion(t *testing.T) {
	s := filled(t)
	awaitPublished(s, 3)
	before := published(s)
	var tries atomic.Int64
	s.Store.InterceptLog(func(op Op, do func() error) error {
		if op.Kind == "Finish" && tries.Add(1) <= 10 {
			return errInjected
		}
		return do()
	})
	s.Must("t", Delete(IDs(1, 1)))
	awaitPublished(s, 4)
	require.Equal(t, before, published(s)[:len(before)])
}

func TestCommitsDoNotWaitForTheLogAndShareAVersion(t *testing.T) {
	s := filled(t)
	awaitPublished(s, 3)
	before, release := len(published(s)), make(chan struct{})
	s.Store.InterceptLog(func(_ Op, do func() error) error {
		<-release
		return do()
	})
	for i := range int64(10) {
		s.Must("t", Append(R(100+i, 1, 1)))
	}
	close(release)
	awaitPublished(s, 13)
	require.LessOrEqual(t, len(published(s)), before+2)
}

func TestVacuumDeletesNoFileThatTheLogNames(t *testing.T) {
	for name, c := range map[string]struct {
		log     Interceptor
		deletes bool
	}{
		"the log works":   {nil, true},
		"the disk's full": {failWrites, true},
		"the log's stuck": {func(Op, func() error) error { return errInjected }, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := filled(t)
			awaitPublished(s, 3)
			old := s.Files("t")
			s.Store.InterceptLog(c.log)
			s.Must("t", Overwrite(seed[0]))
			named := make(chan string, len(old))
			s.Store.Intercept(func(op Op, do func() error) error {
				added := func(commit string) bool { return strings.Contains(commit, `"add":{"path":"`+path.Base(op.Path)) }
				if op.Kind == "Delete" && slices.ContainsFunc(published(s), added) {
					named <- op.Path
				}
				return do()
			})
			err := s.Try("t", Action("vacuum", "retain_seconds", 0))
			s.Store.InterceptLog(nil)
			require.Equal(t, c.deletes, err == nil, err)
			require.Equal(t, c.deletes, !slices.Contains(s.Stored(), old[0]))
			require.Empty(t, named)
			awaitPublished(s, 4)
		})
	}
}
