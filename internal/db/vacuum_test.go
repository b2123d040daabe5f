package db_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"flightd/internal/client"
	"flightd/internal/inspect"
	"flightd/internal/maintain"
	. "flightd/internal/servertest"
	"flightd/internal/store"
	"flightd/internal/testgen"
)

func TestVacuumTakesNothingFromOpenWork(t *testing.T) {
	t.Parallel()
	scanning := func(want []Row, ticket ...any) func(*Server, string) func() error {
		return func(s *Server, name string) func() error {
			var rows []Row
			resume, _ := s.Store.Pause(s.T.Context(), func(ctx context.Context) (err error) {
				rows, err = s.Scan(ctx, name, ticket...)
				return err
			})
			return func() error {
				err := resume()
				require.Equal(s.T, Sorted(want), rows)
				return err
			}
		}
	}
	running := func(statement Statement) func(*Server, string) func() error {
		return func(s *Server, name string) func() error { return alone(s, name, statement) }
	}
	for what, open := range map[string]func(*Server, string) func() error{
		"scan": scanning(seed), "scan of the past": scanning(seed[:6], "version", 2),
		"upload": running(Append(R(7, 1, 0))), "update": running(Update(All, 0)), "optimize": running(Optimize()),
		"transaction": func(s *Server, name string) func() error {
			id := s.Begin()
			s.Must(name, Append(R(7, 1, 0)).In(id))
			return func() error {
				require.Equal(s.T, After(seed, Append(R(7, 1, 0))), s.Rows(name, "transaction", id))
				return s.Try("", Action("rollback").In(id))
			}
		},
	} {
		t.Run(what, func(t *testing.T) {
			s := filled(t)
			finish := open(s, "t")
			s.Must("t", Overwrite(seed[0]))
			vacuumed := s.Vacuum("t")
			require.True(t, vacuumed.HeldBack && vacuumed.FilesDeleted == 0, vacuumed)
			require.NoError(t, finish())
			require.Equal(t, seed[0], s.Rows("t")[0])
			s.RequireClean("t")
		})
	}
}

func TestVacuumKeepsRetainedVersions(t *testing.T) {
	s := filled(t)
	s.Must("t", Truncate())
	require.Equal(t, maintain.Vacuumed{OldestVersion: 1}, Ask[maintain.Vacuumed](s.Session, "t", Action("vacuum")))
	planned := Ask[maintain.Vacuumed](s.Session, "t", Action("vacuum", "retain_seconds", 0, "dry_run", true))
	require.Equal(t, Sorted(seed), s.Rows("t", "version", 3))
	require.Equal(t, 4, planned.FilesDeleted)
	require.Equal(t, planned, s.Vacuum("t"))
	require.Empty(t, s.Stored())
}

func TestManifestDoesNotGrowWithAge(t *testing.T) {
	t.Parallel()
	s := Start(t, Disk)
	s.Must("t", Create("auto_optimize", true, "retain_seconds", 0))
	const commits, noteBytes = 60, 10_000
	for range 3 {
		for range commits {
			s.Must("t", Overwrite(seed...).With("note", strings.Repeat("n", noteBytes)))
		}
		require.Eventually(t, func() bool {
			return len(Ask[inspect.History](s.Session, "t", Action("history")).Commits) == 1
		}, Patience, 10*time.Millisecond, "the background forgets")
		s.Vacuum("t")
		s.Stop()
		entries, err := store.NewDisk(s.Options.Dir).List(t.Context(), "manifest")
		require.NoError(t, err)
		var size int64
		for _, entry := range entries {
			if filepath.Ext(entry.Path) == ".sst" {
				size += entry.Bytes
			}
		}
		require.Less(t, size, int64(commits*noteBytes/10))
		s.Restart()
	}
	s.RequireClean("t")
}

func TestDroppedTableStaysForItsOpenScan(t *testing.T) {
	s := filled(t)
	var rows []Row
	resume, _ := s.Store.Pause(t.Context(), func(ctx context.Context) (err error) {
		rows, err = s.Scan(ctx, "t")
		return err
	})
	s.Must("t", Action("drop_table"))
	require.NoError(t, resume())
	require.Equal(t, Sorted(seed), rows)
	s.RequireClean()
}

var secretive = arrow.NewSchema([]arrow.Field{
	{Name: "id", Type: arrow.PrimitiveTypes.Int64},
	{Name: "text", Type: arrow.BinaryTypes.String},
	{Name: "part", Type: arrow.BinaryTypes.String},
	{Name: "label", Type: &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}},
}, nil)

// uploadText returns the append of rows, whose values are separated by commas.
func uploadText(t testing.TB, schema *arrow.Schema, rows ...string) Statement {
	b := array.NewStructBuilder(memory.DefaultAllocator, arrow.StructOf(schema.Fields()...))
	for _, row := range rows {
		b.Append(true)
		for i, value := range strings.Split(row, ",") {
			require.NoError(t, b.FieldBuilder(i).AppendValueFromString(value))
		}
	}
	return Upload(array.RecordFromStructArray(b.NewStructArray(), schema))
}

// texts returns a table's rows as testgen prints them.
func texts(s *Server, name string, ticket ...any) (rows []string) {
	s.T.Helper()
	require.NoError(s.T, s.Each(s.T.Context(), name, func(r arrow.RecordBatch) { rows = append(rows, testgen.Rows(r.Columns())...) }, ticket...))
	return rows
}

// holders returns the files under dir in which some part of a value can be read. The
// background may rename or delete a file meanwhile.
func holders(t *testing.T, dir, value string) (files []string) {
	require.NoError(t, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		var content []byte
		if err == nil && !entry.IsDir() {
			content, err = os.ReadFile(name)
		}
		if bytes.Contains(content, []byte(value[:10])) {
			files = append(files, strings.TrimPrefix(name, dir))
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}))
	return files
}

func TestErasureLeavesNoByteOfTheValues(t *testing.T) {
	t.Parallel()
	create := Create().With("schema", client.EncodeSchema(secretive), "cluster_by", []string{"text", "label"}, "partition_by", "part")
	erase := []Statement{Action("delete", "where", "id < 0"), Optimize().With("purge", true)}
	for name, run := range map[string]func(s *Server, load []Statement){
		"one statement at a time": func(s *Server, load []Statement) {
			s.Must("t", load...)
			s.Must("t", Optimize())
			s.Restart() // The values move from Badger's log to its tables.
			s.Must("t", erase...)
		},
		"in the transaction that creates the table": func(s *Server, load []Statement) {
			require.NoError(s.T, transact(s, "t", append(load, erase...)...)())
		},
		"during an upload": func(s *Server, load []Statement) {
			s.Must("t", load...)
			commit := alone(s, "t", uploadText(s.T, secretive, "4,d,kept,fresh"))
			s.Must("t", erase...)
			require.NoError(s.T, commit())
			require.Equal(s.T, []string{`"fresh"`}, texts(s, "t", "columns", "label", "where", "id = 4"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// Random text does not compress. As the least of its column, each is also a statistic.
			secrets := []string{"!" + rand.Text(), "!" + rand.Text(), "!" + rand.Text(), "!" + rand.Text()}
			s := Start(t, Disk)
			run(s, []Statement{
				create,
				uploadText(t, secretive, fmt.Sprintf("-1,%s,kept,%s", secrets[0], secrets[1]), "1,a,kept,one", "2,b,kept,two"),
				uploadText(t, secretive, fmt.Sprintf("-2,%s,%s,one", secrets[2], secrets[3]), "3,c,kept,one"),
			})
			for _, secret := range secrets {
				require.Contains(t, strings.Join(holders(t, s.Options.Dir, secret), " "), ".parquet", "the search is blind")
			}
			s.VacuumAll("t")
			for i, secret := range secrets {
				require.Empty(t, holders(t, s.Options.Dir, secret), "secret %d", i)
			}
			s.Restart()
			require.ElementsMatch(t, []string{`1 | "a" | "kept" | "one"`, `2 | "b" | "kept" | "two"`, `3 | "c" | "kept" | "one"`}, texts(s, "t", "where", "id < 4"))
			s.RequireClean("t")
		})
	}
}

func TestVacuumTakesTheOptionsOfAWrite(t *testing.T) {
	s := filled(t)
	s.Must("t", Truncate())
	vacuum := Action("vacuum", "retain_seconds", 0, "note", "weekly", "request_id", "once")
	requireConflict(t, s.Try("t", vacuum.With("expected_version", 3)), 4, "truncate")
	vacuum = vacuum.With("expected_version", 4)
	first := Ask[maintain.Vacuumed](s.Session, "t", vacuum)
	require.Equal(t, 4, first.FilesDeleted)

	s.Must("t", Append(seed...), Truncate())
	first.Replayed = true
	require.Equal(t, first, Ask[maintain.Vacuumed](s.Session, "t", vacuum))
	require.Equal(t, Sorted(seed), s.Rows("t", "version", 5))
	RequireCode(t, s.Try("t", vacuum.In(s.Begin())), codes.InvalidArgument, "after the commit")
}
