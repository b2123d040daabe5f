package table

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"flightd/internal/auth"
	"flightd/internal/budget"
	"flightd/internal/metrics"
	"flightd/internal/snapshot"
	"flightd/internal/space"
	"flightd/layout"
	"flightd/manifest"
	"flightd/scan"
)

// Metrics returns the counters of the DB, to which its server adds those of calls.
func (db *DB) Metrics() *metrics.Metrics { return db.metrics }

// scanCost is what one run of a scan took.
type scanCost struct {
	scan.Tally
	start    time.Time
	returned int64
	// waited is the time that went on handing rows over.
	waited time.Duration
}

// report counts a scan, and logs it if it was slow. Of its filter the log gets only the columns.
func (s *Scan) report(ctx context.Context, cost *scanCost) {
	m, took := s.db.metrics, time.Since(cost.start)
	m.RowsRead.Add(float64(cost.Read.Load()))
	m.RowsSkipped.Add(float64(cost.Skipped.Load()))
	m.RowsReturned.Add(float64(cost.returned))
	if slow := s.db.options.SlowScan; slow <= 0 || took < slow {
		return
	}
	m.SlowScans.Inc()
	filtered := []string{}
	for _, field := range s.query.Filter.Fields() {
		filtered = append(filtered, field.Name)
	}
	slog.Warn("slow scan", "table", s.snapshot.Name, "version", s.Version(), "caller", auth.Name(ctx),
		"seconds", took.Seconds(), "client_seconds", cost.waited.Seconds(),
		"filter_columns", filtered, "cluster_by", columnNames(s.snapshot.Keys()),
		"rows_read", cost.Read.Load(), "rows_skipped", cost.Skipped.Load(), "rows_returned", cost.returned)
}

func (db *DB) countCommit(changes []manifest.Change) {
	db.metrics.Commits.Add(float64(len(changes)))
	for _, change := range changes {
		for _, edit := range change.Edits {
			var added snapshot.Totals
			for _, file := range edit.Add {
				added.Count(file, 1)
			}
			if added.Files > 0 {
				db.metrics.AddedBytes.WithLabelValues(string(edit.Operation)).Add(float64(added.Bytes))
				db.metrics.AddedRows.WithLabelValues(string(edit.Operation)).Add(float64(added.LiveRows))
			}
		}
	}
}

func (db *DB) levels() (now metrics.Levels) {
	tables := slices.Collect(db.manifest.Catalog().Tables())
	now.Tables, now.Cache = len(tables), metrics.Cache(db.scanner.CacheStats())
	for _, t := range tables {
		now.Files, now.Bytes = now.Files+t.Totals.Files, now.Bytes+t.Totals.Bytes
	}
	now.Transactions = int(db.openTransactions.Load())
	now.FreeBytes, _ = space.Free(db.options.Dir) // A disk that cannot tell shows as full.
	for name, pool := range map[string]*budget.Pool{"calls": db.memory.Calls, "rewrites": db.memory.Rewrites} {
		now.Pools = append(now.Pools, metrics.Pool{Name: name, Bytes: pool.Used(), LimitBytes: pool.Size()})
	}
	slices.SortStableFunc(tables, func(a, b *manifest.Table) int { return cmp.Compare(b.Totals.Bytes, a.Totals.Bytes) })
	now.Largest = db.gauged.of(tables[:min(len(tables), metrics.MaxTables)])
	return now
}

// gauged keeps the last scrape's tables, since a depth costs a sort of the files.
type gauged struct {
	mu   sync.Mutex
	last map[tableVersion]metrics.Table
}

type tableVersion struct {
	table   snapshot.TableID
	version int64
}

func (g *gauged) of(tables []*manifest.Table) (levels []metrics.Table) {
	g.mu.Lock()
	defer g.mu.Unlock()
	next := map[tableVersion]metrics.Table{}
	for _, t := range tables {
		key := tableVersion{t.Table, t.Version}
		level, known := g.last[key]
		if !known {
			level = metrics.Table{
				Name: t.Name, Rows: t.Totals.LiveRows, DeletedRows: t.Totals.DeletedRows,
				Files: t.Totals.Files, Bytes: t.Totals.Bytes, Depths: layout.Depths(t.Snapshot),
			}
		}
		next[key], levels = level, append(levels, level)
	}
	g.last = next
	return levels
}
