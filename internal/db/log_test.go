package db_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"flightd/internal/auth"
	"flightd/internal/client"
	"flightd/internal/fault"
	. "flightd/internal/servertest"
	"flightd/internal/store"
)

// loseDataFolder starts a server again with an empty data folder.
func loseDataFolder(t *testing.T, s *Server) {
	s.Stop()
	s.Options.Dir = t.TempDir()
	s.Restart()
}

// onEachLog runs a test on the stores that have a log.
func onEachLog(t *testing.T, test func(*testing.T, *Server)) {
	onEachBackend(t, func(t *testing.T, backend Backend) {
		test(t, Start(t, func(t testing.TB, _ string) store.Store { return backend(t, t.TempDir()) }))
	})
}

func TestAnEmptyDataFolderRebuildsAll(t *testing.T) {
	onEachLog(t, func(t *testing.T, s *Server) {
		fill(s, "t")
		fill(s, "dropped")
		once := Append(R(7, 1, 0)).With("request_id", "once")
		s.Must("t", once, Delete(IDs(3, 3)), Optimize())
		s.Must("dropped", Action("drop_table"))
		for round := range 3 { // Entries alone, a checkpoint with entries, and a stale folder that is trimmed past.
			rows, history, stale := s.Rows("t"), Ask[any](s.Session, "t", Action("history")), s.Options.Dir
			loseDataFolder(t, s)
			require.Equal(t, rows, s.Rows("t"))
			require.Equal(t, history, Ask[any](s.Session, "t", Action("history")))
			require.True(t, s.Must("t", once).Replayed)
			s.Must("t", Delete(IDs(int64(11+round), int64(11+round))))
			if round > 0 {
				s.Vacuum("t")
			}
			s.Must("t", Append(R(int64(20+round), 1, 0)))
			rows = s.Rows("t")
			s.Stop()
			s.Options.Dir = stale
			s.Restart()
			require.Equal(t, rows, s.Rows("t"))
		}
		s.RequireClean("t")
	})
}

func TestTokensAndRevocationsOutliveTheDataFolder(t *testing.T) {
	t.Parallel()
	s := Start(t, Folder)
	first, all := s.Options.Dir, auth.Grants{Read: []string{"*"}}
	kept, err := auth.NewKeyring(first).Create(t.Context(), "kept", all)
	require.NoError(t, err)
	revoked, err := auth.NewKeyring(first).Create(t.Context(), "revoked", all)
	require.NoError(t, err)
	require.Eventually(t, func() bool { logged, _ := s.DB.Txns.Manifest.Tokens(); return len(logged) == 2 }, Patience, time.Millisecond)
	admits := func(secret string) bool {
		_, err := auth.NewKeyring(s.Options.Dir).Authenticate(secret)
		return err == nil
	}
	loseDataFolder(t, s)
	require.Equal(t, []bool{true, true, false}, []bool{admits(kept), admits(revoked), admits("")})

	s.Stop()
	_, err = auth.NewKeyring(s.Options.Dir).Revoke(t.Context(), "revoked")
	require.NoError(t, err)
	s.Restart()
	s.Stop()
	s.Options.Dir = first // It still has the token.
	s.Restart()
	require.Equal(t, []bool{true, false, false}, []bool{admits(kept), admits(revoked), admits("")})

	s.Stop()
	require.NoError(t, os.RemoveAll(filepath.Join(first, "tokens")))
	s.Restart()
	loseDataFolder(t, s)
	require.True(t, admits(""), "deleting the last primary's folder of tokens turns them off")
}

func TestAWriteWhoseOutcomeIsUnknownSaysSoAndKeepsItsFiles(t *testing.T) {
	onEachLog(t, func(t *testing.T, s *Server) {
		s.Must("t", Create())
		s.Describe("t") // It waits for the Delta log, whose first listing is confirmed by a heartbeat.
		for i, lands := range []bool{false, true} {
			s.Store.InterceptCommitLog(func(op Op, do func() error) error {
				if op.Kind != "Finish" {
					return do()
				} else if lands {
					_ = do()
				}
				return fault.Unavailable("the put timed out")
			})
			statement := Append(seed[i]).With("request_id", fmt.Sprint(i))
			RequireCode(t, s.Try("t", statement), codes.Unavailable, "desc = outcome unknown: ")
			require.Len(t, s.Stored(), i+1)
			err := s.Try("t", Append(seed[5]))
			RequireCode(t, err, codes.Unavailable)
			require.NotContains(t, err.Error(), "outcome unknown", "it was never sent")

			s.Store.InterceptCommitLog(nil)
			require.True(t, s.Must("t", statement).Replayed)
			require.Equal(t, seed[:i+1], s.Rows("t"))
		}
		loseDataFolder(t, s)
		require.Equal(t, seed[:2], s.Rows("t"))
		s.RequireClean("t")
	})
}

func TestAGroupOfCommitsCostsOneRequestBeyondItsFiles(t *testing.T) {
	t.Parallel()
	const writers = 8
	s := Start(t, Folder)
	s.Must("t", Create())
	s.Describe("t") // It waits for the Delta log, whose first listing is confirmed.
	var files, requests atomic.Int64
	s.Store.Intercept(func(op Op, do func() error) error {
		if op.Kind == "Finish" {
			defer files.Add(1)
		}
		return do()
	})
	s.Store.InterceptCommitLog(func(op Op, do func() error) error {
		if op.Kind != "Write" && op.Kind != "Finish" && op.Kind != "SyncDir" && requests.Add(1) == 1 {
			for files.Load() < writers { // The others arrive while the first entry is on its way.
				time.Sleep(time.Millisecond)
			}
			time.Sleep(500 * time.Millisecond)
		}
		return do()
	})
	var group sync.WaitGroup
	errs := make([]error, writers)
	for i := range errs {
		group.Go(func() { errs[i] = s.Try("t", Append(seed[i])) })
	}
	group.Wait()
	require.NoError(t, errors.Join(errs...))
	require.Less(t, requests.Load(), int64(writers))
	before := requests.Load()
	s.Must("t", Append(seed[writers]))
	require.Equal(t, before+1, requests.Load())
}

func TestErasureReachesTheLogAndEveryDataFolder(t *testing.T) {
	for name, erase := range map[string]func(*Server){
		"vacuum": func(s *Server) { s.Must("t", Truncate()); s.Vacuum("t") },
		"drop":   func(s *Server) { s.Must("t", Action("drop_table")) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, secret := Start(t, Folder), "!"+rand.Text()
			root, stale := s.Store.Locate(""), s.Options.Dir
			s.Must("t", Create().With("schema", client.EncodeSchema(secretive)), uploadText(t, secretive, "1,"+secret+",a,b"))
			require.Contains(t, strings.Join(holders(t, root, secret), " "), "log/0", "the search is blind")
			s.Options.Log = quick // The first checkpoint of a term waits for half a heartbeat.
			loseDataFolder(t, s)
			require.Eventually(t, func() bool {
				checkpoints, _ := filepath.Glob(filepath.Join(root, "checkpoints", "0*"))
				return len(checkpoints) == 1 && !strings.HasSuffix(checkpoints[0], "00000")
			}, Patience, time.Millisecond)
			s.Options.Log.Heartbeat = time.Hour // At the quick pace, a slow disk would put the server out of touch.
			s.Restart()
			require.Contains(t, strings.Join(holders(t, root, secret), " "), "checkpoints/0", "the search is blind")

			erase(s)
			require.Eventually(t, func() bool { return len(holders(t, root, secret)) == 0 }, Patience, 20*time.Millisecond)
			s.Stop()
			require.Empty(t, holders(t, s.Options.Dir, secret))
			require.NotEmpty(t, holders(t, stale, secret))
			s.Options.Dir = stale
			s.Restart()
			require.Empty(t, holders(t, stale, secret))
		})
	}
}
