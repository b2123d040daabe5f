package db_test

import (
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"flightd/internal/client"
	"flightd/internal/db"
	. "flightd/internal/servertest"
)

func TestBadStatementChangesNothing(t *testing.T) {
	t.Parallel()
	s := Start(t, Disk)
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "id", Type: arrow.PrimitiveTypes.Int64}, {Name: "small", Type: arrow.PrimitiveTypes.Int8, Nullable: true},
	}, nil)
	// Only the last file has the rows that fail.
	s.Must("t", Create().With("schema", client.EncodeSchema(schema)), uploadText(t, schema, "1,1"), uploadText(t, schema, "2,127", "3,(null)"))
	files := s.Stored()
	set := func(column, value string) Statement {
		return Action("update", "where", "true", "set", object{column: value})
	}
	upsert := func(on string, rows ...string) Statement {
		return uploadText(t, schema, rows...).With("mode", "upsert", "on", on)
	}
	for cause, statement := range map[string]Statement{
		"128":          set("small", "small + 1"),
		"overflow":     set("id", "id * 4611686018427387904"),
		`"id"`:         set("id", "small"),
		"id = 5":       upsert("id", "5,0", "1,0", "5,1"),
		"null":         upsert("small", "5,(null)"),
		"do not match": uploadText(t, schema, "1,0", "2,0").With("mode", "overwrite", "where", "id = 1"),
	} {
		RequireCode(t, s.Try("t", statement), codes.InvalidArgument, cause)
	}
	require.EqualValues(t, 3, s.Describe("t").Version)
	require.Equal(t, files, s.Stored())
}

func TestDeleteReadsOnlyFilesThatMatchInPart(t *testing.T) {
	t.Parallel()
	s := Start(t, Disk, noBackground) // To rank a filter, the background reads files.
	fill(s, "t")
	var reads atomic.Int64
	s.Store.Intercept(func(op Op, do func() error) error {
		reads.Add(1)
		return do()
	})
	require.EqualValues(t, 6, s.Must("t", Delete(IDs(0, 10))).Rows)
	require.Zero(t, reads.Load())
	require.Len(t, s.Files("t"), 2)

	files := s.Files("t")
	require.EqualValues(t, 1, s.Must("t", Delete(IDs(13, 13))).Rows)
	require.Equal(t, files, s.Files("t"))
	require.Len(t, s.Stored(), 4)
}

func TestNullsMatchNeitherAFilterNorItsNegation(t *testing.T) {
	t.Parallel()
	s := Start(t, Disk)
	schema := arrow.NewSchema([]arrow.Field{{Name: "x", Type: arrow.BinaryTypes.String, Nullable: true}}, nil)
	s.Must("t", uploadText(t, schema, "p", "(null)"))
	require.Zero(t, s.Must("t", Action("delete", "where", "x != 'p'")).Rows)
	s.Must("t", uploadText(t, schema, "p", "q", "r", "(null)"), Action("delete", "where", "x NOT IN ('p', 'q')"))
	require.ElementsMatch(t, []string{`"p"`, "null", `"p"`, `"q"`, "null"}, texts(s, "t"))
}

func TestOverwriteOfManyPartitionsIsOneCommit(t *testing.T) {
	t.Parallel()
	s := Start(t, Disk)
	// Few partitions are there before, as each is a file to sync.
	old := []Row{R(1, -1, 1), R(2, 0, 1), R(3, 5000, 1), R(4, 10_000, 1), R(5, 10_001, 1)}
	s.Must("t", Create().With("partition_by", "p"), Append(old...))
	rows := make([]Row, 10_001)
	for p := range rows {
		rows[p] = R(9, int64(p), 2)
	}
	require.EqualValues(t, 3, s.Must("t", OverwritePartitions(rows...)).Version)
	s.Restart()
	require.EqualValues(t, 10_003, s.Describe("t").Rows)
	require.Equal(t, []Row{old[0], old[4]}, s.Rows("t", "where", "v = 1"))
	require.Equal(t, rows[9_999:], s.Rows("t", "where", "p BETWEEN 9999 AND 10000"))
}

func TestStoreAheadOfItsManifestIsRefused(t *testing.T) {
	s := filled(t)
	s.Stop()
	manifest, aside := filepath.Join(s.Options.Dir, "manifest"), t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(aside, "stale"), os.DirFS(manifest)))
	s.Restart()
	s.Must("t", Append(R(7, 1, 0)))
	s.Stop()
	files := s.Stored()

	require.NoError(t, os.Rename(manifest, filepath.Join(aside, "right")))
	refused := func() {
		_, err := db.Open(t.Context(), s.Options)
		require.ErrorContains(t, err, "put back the manifest")
		require.Equal(t, files, s.Stored())
		require.NoError(t, os.RemoveAll(manifest))
	}
	refused()
	require.NoError(t, os.Rename(filepath.Join(aside, "stale"), manifest))
	refused()
	require.NoError(t, os.Remove(filepath.Join(s.Options.Dir, "stamp")))
	refused()

	require.NoError(t, os.Rename(filepath.Join(aside, "right"), manifest))
	s.Restart()
	require.Equal(t, After(seed, Append(R(7, 1, 0))), s.Rows("t"))
}
