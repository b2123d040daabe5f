package inspect

import (
	"cmp"
	"slices"
	"sync"

	"flightd/internal/budget"
	"flightd/internal/metrics"
	"flightd/internal/snapshot"
	"flightd/internal/space"
	"flightd/layout"
	"flightd/manifest"
)

// Levels returns the present values of the gauges.
func (svc *Service) Levels() (now metrics.Levels) {
	tables := slices.Collect(svc.Manifest.Catalog().Tables())
	now.Tables, now.Cache = len(tables), metrics.Cache(svc.Scanner.CacheStats())
	for _, t := range tables {
		now.Files, now.Bytes = now.Files+t.Totals.Files, now.Bytes+t.Totals.Bytes
	}
	now.Transactions = svc.Open()
	now.FreeBytes, _ = space.Free(svc.Dir) // A disk that cannot tell shows as full.
	for name, pool := range map[string]*budget.Pool{"calls": svc.Memory.Calls, "rewrites": svc.Memory.Rewrites} {
		now.Pools = append(now.Pools, metrics.Pool{Name: name, Bytes: pool.Used(), LimitBytes: pool.Size()})
	}
	slices.SortStableFunc(tables, func(a, b *manifest.Table) int { return cmp.Compare(b.Totals.Bytes, a.Totals.Bytes) })
	now.Largest = svc.levels.of(tables[:min(len(tables), metrics.MaxTables)])
	return now
}

// levelCache keeps the last scrape's tables, since a depth costs a sort of the files.
type levelCache struct {
	mu   sync.Mutex
	last map[tableVersion]metrics.Table
}

type tableVersion struct {
	table   snapshot.TableID
	version int64
}

func (g *levelCache) of(tables []*manifest.Table) (levels []metrics.Table) {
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
