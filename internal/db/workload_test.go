package db_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"math"
	mathrand "math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/client"
	"flightd/internal/db"
	. "flightd/internal/servertest"
	"flightd/internal/workload"
	"flightd/manifest"
)

// summaryOf returns a table's summary with all its filters so far.
func summaryOf(s *Server, name string) *workload.Summary {
	summary, err := s.DB.Txns.Workload.Refresh(s.T.Context(), s.DB.Txns.Manifest.Catalog().Table(name).Snapshot)
	require.NoError(s.T, err)
	return summary
}

// unhurried leaves the ranking of filters to summaryOf and to a stop.
func unhurried(o *db.Options) { o.MaintenanceInterval = time.Hour }

// withSquares makes a table t with ids from 0, and the square of each as its v.
func withSquares(t *testing.T, count int64, configure ...func(*db.Options)) *Server {
	t.Parallel()
	s, rows := Start(t, Disk, configure...), make([]Row, count)
	for i, id := range mathrand.New(mathrand.NewPCG(1, 1)).Perm(len(rows)) {
		rows[i] = R(int64(id), int64(id%4), int64(id*id))
	}
	s.Must("t", Create(), Append(rows[:count/10]...), Append(rows[count/10:]...))
	return s
}

func TestFiltersBecomeRanks(t *testing.T) {
	s := withSquares(t, 100_000, unhurried)
	cases := []struct {
		where string
		// want has, for each filter and term, the bounds of its ranges.
		want [][][]float64
	}{
		{"v >= 2500000000", [][][]float64{{{0.5, 1}}}},
		{"p = 1 AND id < 10000 AND id % 7 = 0", [][][]float64{{{0, 0.1}, {0.25, 0.5}}}},
		{"p <> 2", [][][]float64{{{0, 0.5, 0.75, 1}}}},
		{"id IN (20000, 70000)", [][][]float64{{{0.2, 0.2, 0.7, 0.7}}}},
		{"id < 50000 AND (p = 0 OR v < 100000000)", [][][]float64{{{0, 0.5}, {0, 0.25}}, {{0, 0.5}, {0, 0.1}}}},
		{"v IS NULL", [][][]float64{{nil}}},
		{"id % 7 = 0 OR p = 1", nil},
		{"false", nil},
	}
	for _, c := range cases {
		s.Rows("t", "where", c.where, "limit", 1)
		var got []workload.Filter
		summaryOf(s, "t")
		for _, summary := range s.DB.Txns.Workload.Drain() {
			got = summary.Filters
		}
		require.Len(t, got, len(c.want), c.where)
		for i, f := range got {
			require.Len(t, f.Terms, len(c.want[i]), c.where)
			for j, term := range f.Terms {
				bounds := []float64{}
				for _, r := range term.Ranges {
					bounds = append(bounds, float64(r.Low), float64(r.High))
				}
				require.InDeltaSlice(t, c.want[i][j], bounds, 0.01, c.where)
				require.Equal(t, len(bounds) == 0, term.Null)
			}
		}
	}
}

func TestEveryKindOfStatementFeedsTheSummary(t *testing.T) {
	s := withSquares(t, 1000, unhurried)
	s.Rows("t", "where", "v = 49")
	counted, err := s.Client.Get(t.Context(), object{"sql": "SELECT count(DISTINCT p) FROM t WHERE v IN (1, 9, 25)"})
	require.NoError(t, err)
	for counted.Next() {
	}
	counted.Release()
	s.Must("t", Action("delete", "where", "v = 64"), Action("update", "where", "v = 81", "set", object{"p": "0"}))
	s.Must("t", Upsert(R(1, 1, 1), R(2, 2, 4), R(3, 3, 9)), Action("explain", "where", "p = 1"))
	s.Rows("t", "where", "p > 1")
	s.Rows("t")

	summary := summaryOf(s, "t")
	require.EqualValues(t, 6, summary.Count)
	require.Len(t, summary.Lookups, 2)
	v, id := summary.Lookups[0], summary.Lookups[1]
	require.Equal(t, []float64{4, 6, 1, 3}, []float64{math.Round(v.Weight), math.Round(v.RowsMatched), math.Round(id.Weight), math.Round(id.RowsMatched)})
	require.Greater(t, v.RowsRead, 3000.0)
}

func TestARecentFilterMeansTheRowsThatWereNewestThen(t *testing.T) {
	t.Parallel()
	s, schema := Start(t, Disk, unhurried), arrow.NewSchema([]arrow.Field{{Name: "day", Type: arrow.FixedWidthTypes.Date32, Nullable: true}}, nil)
	month := func(m int) Statement {
		var days []string
		for day := 1; day <= 20; day++ {
			days = append(days, fmt.Sprintf("2026-%02d-%02d", m, day))
		}
		return uploadText(t, schema, days...)
	}
	s.Must("t", Create().With("schema", client.EncodeSchema(schema)), month(1))
	require.Len(t, texts(s, "t", "where", "day BETWEEN '2026-01-16' AND '2026-01-20'"), 5)
	s.Must("t", month(2))
	head := s.DB.Txns.Manifest.Catalog().Table("t")
	require.Equal(t, []workload.Range{{Low: 35.0 / 40, High: 1}}, summaryOf(s, "t").At(head.Schema.Fields(), 40)[0].Terms[0].Ranges)
}

func TestTheSummaryStaysWithItsTable(t *testing.T) {
	s := withSquares(t, 1000, unhurried)
	s.Must("t", alter("cluster_by", "auto"))
	s.Rows("t", "where", "v < 100 AND p = 1")
	version := s.Describe("t").Version
	s.Restart()
	require.Equal(t, version, s.Describe("t").Version)
	s.Must("t", alter("rename_columns", object{"v": "w"}).With("drop_columns", "p"), alter("rename_to", "u"))
	require.Equal(t, []string{"w"}, s.Describe("u").Learned.Kinds[0].Columns)

	m, exported := s.DB.Txns.Manifest, new(bytes.Buffer)
	id := m.Catalog().Table("u").Table
	pin, err := m.Export(exported)
	require.NoError(t, err)
	pin.Release()
	backup, err := manifest.Import(t.TempDir(), exported)
	require.NoError(t, err)
	defer backup.Close()
	stored, err := backup.Workload(id)
	require.NoError(t, err)
	require.Len(t, stored.Filters, 1)

	s.Rows("u", "where", "w < 100")
	s.Must("u", Action("drop_table"))
	s.Restart()
	stored, err = s.DB.Txns.Manifest.Workload(id)
	require.NoError(t, err)
	require.Nil(t, stored)
}

func TestTheBackgroundStoresFiltersAndThenRests(t *testing.T) {
	var writes atomic.Int64
	s := withSquares(t, 1000, func(o *db.Options) {
		o.Manifest.AroundWrite = func(_ int, write func() error) error {
			writes.Add(1)
			return write()
		}
	})
	s.Must("t", alter("cluster_by", "auto"))
	before := writes.Load()
	s.Rows("t", "where", "v < 100")
	m := s.DB.Txns.Manifest
	require.Eventually(t, func() bool {
		stored, _ := m.Workload(m.Catalog().Table("t").Table)
		return stored != nil
	}, Patience, time.Millisecond)
	s.Restart()
	require.EqualValues(t, 1, summaryOf(s, "t").Count)
	s.Stop()
	require.Equal(t, before+1, writes.Load())
}

func TestDescribeDoesNotWaitForTheSummaryToBeStored(t *testing.T) {
	var stall atomic.Bool
	stalled, resume := make(chan struct{}), make(chan struct{})
	s := withSquares(t, 1000, unhurried, func(o *db.Options) {
		o.Manifest.AroundWrite = func(_ int, write func() error) error {
			if stall.Swap(false) {
				close(stalled)
				<-resume
			}
			return write()
		}
	})
	s.Must("t", alter("cluster_by", "auto"))
	s.Rows("t", "where", "v < 100")
	stall.Store(true)
	var flush sync.WaitGroup
	flush.Go(func() { s.DB.Txns.Workload.Flush(t.Context()) })
	<-stalled
	timeout := time.AfterFunc(Patience, func() { close(resume) })
	require.EqualValues(t, 1, s.Describe("t").Learned.Filters)
	require.True(t, timeout.Stop(), "describe waited for the write")
	close(resume)
	flush.Wait()
	require.EqualValues(t, 1, s.Describe("t").Learned.Filters)
}

func TestTheSummariesOfManyTablesAreStoredAFewAtATime(t *testing.T) {
	const tables = 65
	var writes atomic.Int64
	s := Start(t, Disk, unhurried, func(o *db.Options) {
		o.Manifest.AroundWrite = func(_ int, write func() error) error {
			writes.Add(1)
			return write()
		}
	})
	for i := range tables {
		s.Must(fmt.Sprint("t", i), Create())
		s.Rows(fmt.Sprint("t", i), "where", "v < 100")
		summaryOf(s, fmt.Sprint("t", i))
	}
	before := writes.Load()
	stopped, stop := context.WithCancel(t.Context())
	stop()
	s.DB.Txns.Workload.Store(stopped)
	require.Equal(t, before+1, writes.Load())
	s.DB.Txns.Workload.Flush(t.Context())
	require.Equal(t, before+2, writes.Load())
	s.Restart()
	for i := range tables {
		require.EqualValues(t, 1, summaryOf(s, fmt.Sprint("t", i)).Count)
	}
}

func TestAnotherServersFiltersAreMergedIn(t *testing.T) {
	s := withSquares(t, 1000, unhurried)
	s.Rows("t", "where", "v = 100")
	summaryOf(s, "t")
	drained := s.DB.Txns.Workload.Drain()
	require.Nil(t, summaryOf(s, "t"))
	s.Rows("t", "where", "id < 100")
	for id, summary := range drained {
		s.DB.Txns.Workload.Merge(id, summary)
	}
	s.Restart()
	require.Len(t, summaryOf(s, "t").Filters, 2)
}

func TestTheSummaryHoldsNoValue(t *testing.T) {
	s, secrets := withSecrets(t)
	absent := "!" + rand.Text()
	for _, secret := range append(secrets, absent) {
		texts(s, "t", "where", fmt.Sprintf("text = '%s' OR label >= '%[1]s'", secret))
	}
	s.Restart()
	s.Must("t", Action("delete", "where", fmt.Sprintf("text = '%s'", secrets[0])), Optimize().With("purge", true))
	s.VacuumAll("t")
	s.Restart()
	require.EqualValues(t, 4, summaryOf(s, "t").Count)
	for _, secret := range append(secrets, absent) {
		require.Empty(t, holders(t, s.Options.Dir, secret))
	}
}
