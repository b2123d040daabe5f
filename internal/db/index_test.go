package db_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/require"

	"flightd/internal/client"
	"flightd/internal/column"
	"flightd/internal/db"
	"flightd/internal/expr/exprtest"
	"flightd/internal/indexer"
	. "flightd/internal/servertest"
	"flightd/internal/snapshot"
	"flightd/internal/testgen"
	"flightd/internal/value"
	"flightd/scan"
)

func indexColumns(names ...string) Statement {
	return alter("properties", object{"index_columns": append([]string{}, names...)})
}

func noBackground(o *db.Options) { o.MaintenanceInterval = time.Hour }

func indexesOf(s *Server, name string) []*snapshot.Index {
	return s.DB.Txns.Manifest.Catalog().Table(name).Indexes
}

func rowsRead(s *Server, name, where string, ticket ...any) int64 {
	return Ask[scan.Explanation](s.Session, name, Action("explain", "where", where).With(ticket...)).RowsRead
}

func isID(id int64) Filter {
	return Filter{SQL: fmt.Sprint("id = ", id), Matches: func(r Row) bool { return r.ID == id }}
}

const scatteredFiles, scatteredRows = 8, 50

// scatter appends files that each span nearly all ids, so that statistics skip none. Row n is in file n % 8.
func scatter(s *Server, name string) (all []Row) {
	s.Must(name, Create().With("cluster_by", "v"))
	for file := range int64(scatteredFiles) {
		var rows []Row
		for i := range int64(scatteredRows) {
			rows = append(rows, R(i*scatteredFiles+file, file, i*7919%101))
		}
		s.Must(name, Append(rows...))
		all = append(all, rows...)
	}
	return Sorted(all)
}

func TestIndexesChangeNoResult(t *testing.T) {
	t.Parallel()
	eachSeed(t, func(t *testing.T, rng *rand.Rand) {
		s, saved := Start(t, Disk), int64(0)
		types := testgen.PlainTypes()
		rng.Shuffle(len(types), func(i, j int) { types[i], types[j] = types[j], types[i] })
		for some := range slices.Chunk(types, 4) {
			name, data := fmt.Sprintf("%.200s", fmt.Sprint(some)), exprtest.Table{}
			for i, dataType := range some {
				data = data.With(fmt.Sprint("c", i), testgen.Array(rng, dataType, 48))
			}
			load(s, name, data)
			var leaves []string
			for _, field := range data.Fields {
				for _, leaf := range column.Leaves(data.Fields, field.Column()) {
					if value.Orderable(leaf.Type) {
						leaves = append(leaves, leaf.Name)
					}
				}
			}
			if leaves == nil {
				continue
			}
			all, wanted := testgen.Rows(data.Columns), map[string][]string{}
			for range 6 {
				where, rows := exprtest.LookupFilter(rng, data)
				wanted[where] = nil
				for _, row := range rows {
					wanted[where] = append(wanted[where], all[row])
				}
			}
			where, _ := exprtest.KeyFilter(rng, data)
			wanted[where] = texts(s, name, "where", where, "skipping", false)
			for where := range wanted {
				saved += rowsRead(s, name, where)
			}
			s.Must(name, indexColumns(leaves...))
			require.Len(t, s.Describe(name).Indexes, len(leaves))
			for where, want := range wanted {
				saved -= rowsRead(s, name, where)
				require.ElementsMatch(t, want, texts(s, name, "where", where), "%s where %s", name, where)
			}
			s.Must(name, Optimize().With("full", true, "properties", object{"target_file_bytes": "1KiB"}))
			for where, want := range wanted {
				require.ElementsMatch(t, want, texts(s, name, "where", where), "%s where %s", name, where)
			}
		}
		require.Positive(t, saved)
	})
}

// Every value of every type is a merge's key, so each must be found whatever its literal would be.
func TestMergeFindsEveryValueThroughAnIndex(t *testing.T) {
	t.Parallel()
	s, rng := Start(t, Disk), rand.New(rand.NewPCG(1, 0))
	for _, dataType := range slices.DeleteFunc(testgen.PlainTypes(), func(t arrow.DataType) bool { return !value.Orderable(t) }) {
		name, data := dataType.String(), exprtest.Table{}.With("k", testgen.Array(rng, dataType, 40))
		schema := arrow.NewSchema([]arrow.Field{{Name: "k", Type: dataType, Nullable: true}}, nil)
		upsert := func(from, to int) Statement {
			return Upload(array.NewRecordBatch(schema, data.Slice(from, to).Columns, int64(to-from))).
				With("mode", "upsert", "on", "k", "null_keys_match", true, "latest_by", "k")
		}
		s.Must(name, Create().With("schema", client.EncodeSchema(schema)), upsert(0, 20), upsert(20, 40), indexColumns("k"))
		distinct := s.Describe(name).Rows
		s.Must(name, upsert(10, 30), indexColumns("k"), upsert(0, 40))
		require.Equal(t, distinct, s.Describe(name).Rows, name)
	}
}

func TestIndexFollowsItsTable(t *testing.T) {
	onEachBackend(t, func(t *testing.T, backend Backend) {
		s := Start(t, backend, func(o *db.Options) { o.CacheBytes = 1 << 20 })
		rows := scatter(s, "t")
		require.EqualValues(t, len(rows), rowsRead(s, "t", "id = 100"))
		version := s.Must("t", indexColumns("id")).Version
		require.EqualValues(t, scatteredRows, rowsRead(s, "t", "id = 100"))
		require.EqualValues(t, 2*scatteredRows, rowsRead(s, "t", "id IN (100, 108, 109, -1) OR id = 116 AND v < 1000"))
		require.EqualValues(t, len(rows), rowsRead(s, "t", "id = 100 OR v = 50"))
		require.EqualValues(t, len(rows), rowsRead(s, "t", "id = 100", "skipping", false))
		require.EqualValues(t, scatteredRows, rowsRead(s, "t", "id = 100", "version", version-1))

		original := rows
		for _, statement := range []Statement{
			Delete(isID(100)), Update(isID(101), 1000), Upsert(R(102, 0, 5), R(100, 1, 6), R(5000, 2, 7)),
			Append(R(101, 9, 9), R(-7, 9, 9)), Optimize().With("properties", object{"target_file_bytes": "1KiB"}), restore(version),
		} {
			version := s.Must("t", statement).Version
			if rows = After(rows, statement); statement.Action == "restore" {
				rows = original
			}
			check := func() {
				for _, id := range []int64{-7, 99, 100, 101, 102, 5000} {
					want, _ := isID(id).Split(rows)
					require.Equal(t, want, s.Rows("t", "where", isID(id).SQL), "after %v", statement)
				}
			}
			check()
			require.Eventually(t, func() bool {
				d := s.Describe("t")
				return len(d.Indexes) == 1 && d.Indexes[0].Rows == d.Rows
			}, Patience, time.Millisecond)
			check()
			require.Equal(t, version, s.Describe("t").Version, "indexing makes no version")
		}
		s.Options.MaintenanceInterval = time.Hour
		s.Restart()
		require.EqualValues(t, scatteredRows, rowsRead(s, "t", "id = 100"))
		s.RequireClean("t")
	})
}

func TestChangesReadOnlyTheIndexedFile(t *testing.T) {
	t.Parallel()
	s := Start(t, Disk, noBackground)
	scatter(s, "t")
	s.Must("t", indexColumns("id"))
	for _, statement := range []Statement{Delete(isID(100)), Update(isID(201), 1), Upsert(R(302, 0, 0))} {
		var read sync.Map
		s.Store.Intercept(func(op Op, do func() error) error {
			if op.Kind == "ReadAt" && path.Ext(op.Path) == ".parquet" {
				read.Store(op.Path, true)
			}
			return do()
		})
		require.EqualValues(t, 1, s.Must("t", statement).Rows)
		files := 0
		for range read.Range {
			files++
		}
		require.Equal(t, 1, files, statement)
	}
}

func TestPartsStayDisjointWhileAnIndexAppears(t *testing.T) {
	t.Parallel()
	s := Start(t, Disk, noBackground)
	rows := scatter(s, "t")
	table := s.DB.Txns.Manifest.Catalog().Table("t")
	var got []Row
	for part := range 3 {
		got = append(got, s.Rows("t", "where", "id IN (104, 105, 106)", "version", table.Version,
			"part", object{"index": part, "count": 3, "table_id": table.Table})...)
		s.Must("t", indexColumns("id"))
	}
	require.Equal(t, rows[104:107], Sorted(got))
}

func TestIndexThroughChangesOfType(t *testing.T) {
	t.Parallel()
	s := Start(t, Disk, noBackground)
	scatter(s, "t")
	integers := s.Must("t", indexColumns("id")).Version
	for to, keeps := range map[string]bool{"decimal128(20, 0)": true, "decimal128(22, 2)": false, "double": false} {
		s.Must("t", restore(integers), indexColumns("id"), alter("widen_columns", object{"id": to}))
		require.Equal(t, keeps, rowsRead(s, "t", "id = 100") == scatteredRows, to)
		require.Equal(t, []string{"4"}, texts(s, "t", "where", "id = 100", "columns", "p"))
		s.Must("t", indexColumns("id"))
		require.EqualValues(t, scatteredRows, rowsRead(s, "t", "id = 100"), to)
		require.Equal(t, []string{"4"}, texts(s, "t", "where", "id = 100", "columns", "p"))
		require.Equal(t, []string{"4"}, texts(s, "t", "where", "id = 100", "columns", "p", "version", integers))
	}
	s.RequireClean("t")
}

func TestDamagedIndexIsReportedAndRebuilt(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(file string, content []byte) error{
		"missing": func(file string, _ []byte) error { return os.Remove(file) },
		"short":   func(file string, content []byte) error { return os.WriteFile(file, content[:100], 0o600) },
		"zeroed":  func(file string, content []byte) error { return os.WriteFile(file, make([]byte, len(content)), 0o600) },
	} {
		for _, lookup := range []bool{true, false} {
			s := Start(t, Disk)
			rows := scatter(s, "t")
			s.Must("t", indexColumns("id"))
			old := indexesOf(s, "t")[0]
			s.Stop()
			file := s.Store.Locate(old.Path())
			content, err := os.ReadFile(file)
			require.NoError(t, err)
			require.NoError(t, damage(file, content))
			checked, err := db.Check(t.Context(), s.Options)
			require.NoError(t, err)
			require.Len(t, checked.Problems, 1, name)
			require.Contains(t, checked.Problems[0], old.Path())

			if s.Restart(); lookup {
				require.Equal(t, rows[100:101], s.Rows("t", "where", "id = 100"), name)
			}
			require.Eventually(t, func() bool { return indexesOf(s, "t")[0].ID != old.ID }, Patience, time.Millisecond, name)
			require.EqualValues(t, scatteredRows, rowsRead(s, "t", "id = 100"))
			s.RequireClean("t")
		}
	}
}

func TestCheckComparesAnIndexWithTheRows(t *testing.T) {
	t.Parallel()
	s := Start(t, Disk, noBackground)
	scatter(s, "t")
	s.Must("t", indexColumns("id"))
	x := indexesOf(s, "t")[0]
	wrong := *x
	wrong.Leaf.Column++
	require.NoError(t, s.DB.Txns.Manifest.SwapIndexes(x.Table, &wrong, []*snapshot.Index{x}))
	s.Stop()
	checked, err := db.Check(t.Context(), s.Options)
	require.NoError(t, err)
	require.Len(t, checked.Problems, 1)
	require.Contains(t, checked.Problems[0], `does not match the rows of column "p"`)
}

func TestEveryStoreFailureLeavesAnIndexWholeOrAbsent(t *testing.T) {
	onEachBackend(t, func(t *testing.T, backend Backend) {
		s, next := failingManifest(t, backend)
		s.Options.MaintenanceInterval = time.Hour
		s.Restart()
		fill(s, "t")
		s.Must("t", indexColumns("id"))
		rows := Sorted(seed)
		grow := func(id int64) { // The new file is large enough to be indexed together with the old ones.
			added := Append(R(id, 1, 0), R(-id, 1, 1), R(id+1000, 1, 2))
			s.Must("t", restore(4), indexColumns("id"), added)
			rows = After(seed, added)
		}
		requireRows := func(id int64) {
			want, _ := isID(id).Split(rows)
			require.Equal(t, want, s.Rows("t", "where", isID(id).SQL))
			require.Equal(t, seed[1:2], s.Rows("t", "where", "id = 3"))
		}
		for _, fail := range failures {
			for k, reached := int64(1), true; reached; k++ {
				grow(100 + k)
				var n atomic.Int64
				s.Store.Intercept(func(op Op, do func() error) error {
					if !strings.HasPrefix(op.Path, snapshot.DataDir) {
						return do()
					}
					return fail(n.Add(1), k, do)
				})
				s.DB.Maintain.Indexer.Update(t.Context(), "t")
				s.Store.Intercept(nil)
				reached = n.Load() >= k
				requireRows(100 + k)
			}
		}
		for _, lands := range []bool{false, true} {
			grow(500)
			next.Store(failingWrite(lands))
			s.DB.Maintain.Indexer.Update(t.Context(), "t")
			requireRows(500)
		}
		s.Store.Intercept(func(op Op, do func() error) error {
			if path.Ext(op.Path) == ".index" {
				return errInjected
			}
			return do()
		})
		requireRows(500)
		s.Store.Intercept(nil)
		s.Options.MaintenanceInterval = 20 * time.Millisecond
		s.Restart()
		s.RequireClean("t")
	})
}

// holdIndexing starts to index a table, and returns once the index file is about to be written.
func holdIndexing(s *Server, name string) (resume func()) {
	arrived, open, done := make(chan struct{}), make(chan struct{}), make(chan struct{})
	var first atomic.Bool
	s.Store.Intercept(func(op Op, do func() error) error {
		if path.Ext(op.Path) == ".index" && op.Kind == "Create" && !first.Swap(true) {
			close(arrived)
			<-open
		}
		return do()
	})
	go func() {
		defer close(done)
		s.DB.Maintain.Indexer.Update(context.Background(), name)
	}()
	<-arrived
	return func() {
		close(open)
		<-done
	}
}

func TestIndexingHoldsNobodyUp(t *testing.T) {
	t.Parallel()
	s := Start(t, Disk, noBackground)
	fill(s, "t", "index_columns", "id")
	commit, resume := transact(s, "t", Delete(isID(3))), holdIndexing(s, "t")
	require.NoError(t, commit())
	version := s.Must("t", Update(isID(5), 1)).Version
	resume()
	require.NotEmpty(t, indexesOf(s, "t"))
	s.Must("t", Append(R(99, 1, 1)).With("expected_version", version))

	resume = holdIndexing(s, "t")
	s.Must("t", Action("drop_table"))
	resume()
	s.RequireClean()
}

func TestVacuumErasesTheHashesOfPurgedRows(t *testing.T) {
	t.Parallel()
	for _, storeIsFull := range []bool{false, true} {
		s := Start(t, Disk, noBackground)
		scatter(s, "t")
		s.Must("t", indexColumns("id"), Delete(InPartition(4))) // A whole file goes, and too few rows for a rebuild.
		old := indexesOf(s, "t")[0]
		s.Must("t", indexColumns("id"))
		require.Contains(t, s.Stored(), path.Base(old.Path()))
		s.Store.Intercept(func(op Op, do func() error) error {
			if storeIsFull && op.Kind == "Create" {
				return errInjected
			}
			return do()
		})
		require.False(t, s.Vacuum("t").HeldBack)
		require.NotContains(t, s.Stored(), path.Base(old.Path()))
		require.Equal(t, storeIsFull, rowsRead(s, "t", "id = 100") > 0, "id 100 was in that file")
		s.Store.Intercept(nil)
		s.RequireClean("t")
	}
}

func TestMergeOnLongKeysUsesTheIndex(t *testing.T) {
	t.Parallel()
	s, schema := Start(t, Disk, noBackground), arrow.NewSchema([]arrow.Field{{Name: "url", Type: arrow.BinaryTypes.String}}, nil)
	url := func(end string) string { return strings.Repeat("long/", 50) + end }
	s.Must("t", Create().With("schema", client.EncodeSchema(schema)),
		uploadText(t, schema, url("a"), url("z")), uploadText(t, schema, url("m")), indexColumns("url"))
	other := s.Files("t")[0]
	s.Store.Intercept(func(op Op, do func() error) error {
		if path.Base(op.Path) == other {
			return errInjected
		}
		return do()
	})
	s.Must("t", uploadText(t, schema, url("m")).With("mode", "upsert", "on", "url"))
	require.EqualValues(t, 3, s.Describe("t").Rows)
}

func TestEveryColumnIsIndexedWhileAppendsGoOn(t *testing.T) {
	t.Parallel()
	s := Start(t, Disk, noBackground)
	rows := scatter(s, "t")
	s.Store.Intercept(func(op Op, do func() error) error {
		if path.Ext(op.Path) == ".index" && op.Kind == "Create" {
			s.Must("t", Append(R(-1, 0, 0)))
		}
		return do()
	})
	s.Must("t", indexColumns("id", "p", "v"))
	indexes := s.Describe("t").Indexes
	require.Len(t, indexes, 3)
	for _, x := range indexes {
		require.GreaterOrEqual(t, x.Rows, int64(len(rows)), x.Column)
	}
}

func TestLookupOfCommonValuesStopsEarly(t *testing.T) {
	t.Parallel()
	const distinct, keys = 50_000, 120
	s, rows, ids := Start(t, Disk, noBackground), make([]Row, distinct), make([]string, keys)
	for i := range rows {
		rows[i] = R(int64(i*7919%distinct), 0, 0)
	}
	for i := range ids {
		ids[i] = fmt.Sprint(100 + 401*i)
	}
	s.Must("t", Create(), Append(rows...), Append(rows...), Append(rows...), indexColumns("id"))
	var reads atomic.Int64
	s.Store.Intercept(func(op Op, do func() error) error {
		if path.Ext(op.Path) == ".index" {
			reads.Add(1)
		}
		return do()
	})
	require.Len(t, s.Rows("t", "where", "id IN ("+strings.Join(ids, ",")+")"), 3*keys)
	require.Positive(t, reads.Load())
	require.Less(t, reads.Load(), int64(keys/2))
}

func TestIndexingRestsAfterItsWork(t *testing.T) {
	t.Parallel()
	s, now := Start(t, Disk, noBackground), time.Now().Add(time.Hour) // By this clock, the table is always quiet.
	fill(s, "t", "index_columns", "id")
	s.Store.Intercept(func(op Op, do func() error) error {
		if path.Ext(op.Path) == ".index" && op.Kind == "Create" {
			now = now.Add(time.Minute)
		}
		return do()
	})
	ix := indexer.New(s.DB.Txns, time.Second, func() time.Time { return now })
	coversAllAfter := func(wait time.Duration) bool {
		now = now.Add(wait)
		ix.Round(t.Context())
		d := s.Describe("t")
		return d.Indexes[0].Rows == d.Rows
	}
	require.True(t, coversAllAfter(0))
	s.Must("t", Append(R(99, 1, 1)))
	require.False(t, coversAllAfter(3*time.Minute))
	require.True(t, coversAllAfter(time.Minute))
}
