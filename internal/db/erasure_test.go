package db_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/client"
	"flightd/internal/db"
	. "flightd/internal/servertest"
)

// withSecrets makes a clustered table t with a secret in its column text, and another in label.
func withSecrets(t *testing.T, configure ...func(*db.Options)) (*Server, []string) {
	t.Parallel()
	s, secrets := Start(t, Disk, configure...), []string{"!" + rand.Text(), "!" + rand.Text()}
	s.Must("t", Create().With("schema", client.EncodeSchema(secretive), "cluster_by", []string{"text", "label"}),
		uploadText(t, secretive, fmt.Sprintf("1,%s,a,%s", secrets[0], secrets[1]), "2,b,a,two"), Optimize())
	s.Restart() // The values move from Badger's log to its tables.
	s.Must("t", uploadText(t, secretive, fmt.Sprintf("3,%s,a,%s", secrets[0], secrets[1])))
	s.Describe("t") // It waits for the Delta log.
	for _, secret := range secrets {
		for _, place := range []string{".parquet", ".sst", ".mem", ".json"} {
			require.Contains(t, strings.Join(holders(t, s.Options.Dir, secret), " "), place, "the search is blind")
		}
	}
	return s, secrets
}

func TestPurgeErasesColumnsThatTheTableLost(t *testing.T) {
	drop, purge := alter("drop_columns", []string{"text", "label"}), Optimize().With("purge", true)
	for name, run := range map[string]func(s *Server){
		"with no keys left": func(s *Server) { s.Must("t", drop.With("cluster_by", []string{}), purge) },
		"with other keys":   func(s *Server) { s.Must("t", drop.With("cluster_by", "id"), purge) },
		"that were no keys": func(s *Server) { s.Must("t", alter("cluster_by", "id"), Optimize().With("full", true), drop, purge) },
		"replaced by one of the same name": func(s *Server) {
			s.Must("t", drop.With("cluster_by", "id", "add_columns", object{"text": "string"}), purge)
		},
		"replaced by an overwrite": func(s *Server) {
			ids := arrow.NewSchema(secretive.Fields()[:1], nil)
			s.Must("t", uploadText(s.T, ids, "1", "2", "3").With("mode", "overwrite", "replace_schema", true), purge)
		},
		"in a transaction": func(s *Server) {
			require.NoError(s.T, transact(s, "t", drop.With("cluster_by", "id"), purge)())
		},
		"during an update that copies them": func(s *Server) {
			commit := transact(s, "t", Action("update", "where", "id = 1", "set", object{"part": "'b'"}))
			s.Must("t", drop.With("cluster_by", "id"), purge)
			require.NoError(s.T, commit())
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, secrets := withSecrets(t)
			run(s)
			s.VacuumAll("t")
			for _, secret := range secrets {
				require.Empty(t, holders(t, s.Options.Dir, secret))
			}
			s.Restart()
			require.ElementsMatch(t, []string{"1", "2", "3"}, texts(s, "t", "columns", "id"))
			s.RequireClean("t")
		})
	}
}

func TestDroppedTableLeavesNoByteOfItsValues(t *testing.T) {
	for name, interval := range map[string]time.Duration{"in the background": 20 * time.Millisecond, "at a stop": time.Hour} {
		t.Run(name, func(t *testing.T) {
			s, secrets := withSecrets(t, func(o *db.Options) { o.MaintenanceInterval = interval })
			fill(s, "other")
			if s.Must("t", Action("drop_table")); interval == time.Hour {
				s.Stop()
			}
			require.Eventually(t, func() bool {
				return len(holders(t, s.Options.Dir, secrets[0]))+len(holders(t, s.Options.Dir, secrets[1])) == 0
			}, Patience, 100*time.Millisecond)
			s.Restart()
			require.Equal(t, Sorted(seed), s.Rows("other"))
			s.RequireClean("other")
		})
	}
}
