package inspect

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"flightd/internal/budget"
	"flightd/internal/metrics"
	"flightd/internal/snapshot"
	"flightd/internal/space"
	"flightd/layout"
	"flightd/manifest"
)

// maxGaugedTables is how many tables, the largest, have series of their own.
const maxGaugedTables = 100

// Gauges reports the server's present state to a scrape of the metrics.
func (svc *Service) Gauges(report metrics.Report) {
	tables := slices.Collect(svc.Manifest.Catalog().Tables())
	var files, bytes int64
	for _, t := range tables {
		files, bytes = files+t.Totals.Files, bytes+t.Totals.Bytes
	}
	free, _ := space.Free(svc.Dir) // A disk that cannot tell shows as full.
	cache := svc.Scanner.CacheStats()
	report("tables", "Tables.", float64(len(tables)), nil)
	report("files", "Data files in the tables' present versions.", float64(files), nil)
	report("bytes", "Size of the tables' present versions.", float64(bytes), nil)
	report("disk_free_bytes", "Free space on the disk of the manifest.", float64(free), nil)
	report("open_transactions", "Transactions that are open.", float64(svc.OpenCount()), nil)
	report("cache_hits_total", "Column chunks found in the cache.", float64(cache.Hits), nil)
	report("cache_misses_total", "Column chunks not found in the cache.", float64(cache.Misses), nil)
	report("cache_bytes", "Decoded data in the cache.", float64(cache.Bytes), nil)
	report("cache_limit_bytes", "What the cache may hold now.", float64(cache.LimitBytes), nil)
	report("recording_seconds_total", "Time spent on recording and ranking filters.", svc.Workload.Spent().Seconds(), nil)
	for name, pool := range map[string]*budget.Pool{"calls": svc.Memory.Calls, "rewrites": svc.Memory.Spillable} {
		labels := map[string]string{"pool": name}
		report("memory_pool_bytes", "Memory that is reserved in a pool.", float64(pool.Used()), labels)
		report("memory_pool_limit_bytes", "Memory that is set aside for a pool.", float64(pool.Size()), labels)
	}
	slices.SortStableFunc(tables, func(a, b *manifest.Table) int { return cmp.Compare(b.Totals.Bytes, a.Totals.Bytes) })
	tables = tables[:min(len(tables), maxGaugedTables)]
	depths := svc.depths.of(tables)
	for _, t := range tables {
		labels := map[string]string{"table": t.Name}
		report("table_rows", "A table's rows.", float64(t.Totals.LiveRows), labels)
		report("table_deleted_rows", "Deleted rows that are still in a table's files.", float64(t.Totals.DeletedRows), labels)
		report("table_files", "A table's data files.", float64(t.Totals.Files), labels)
		report("table_bytes", "Size of a table's data files.", float64(t.Totals.Bytes), labels)
		for key, depth := range depths[tableVersion{t.Table, t.Version}] {
			report("clustering_depth", "Files whose range holds a typical value of a key.", depth,
				map[string]string{"table": t.Name, "key": strings.ToValidUTF8(key, "?")})
		}
	}
}

// depthCache keeps the last scrape's depths of each clustering key, since a depth costs a sort of the files.
type depthCache struct {
	mu   sync.Mutex
	last map[tableVersion]map[string]float64
}

type tableVersion struct {
	table   snapshot.TableID
	version int64
}

func (c *depthCache) of(tables []*manifest.Table) map[tableVersion]map[string]float64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	next := map[tableVersion]map[string]float64{}
	for _, t := range tables {
		key := tableVersion{t.Table, t.Version}
		if next[key] = c.last[key]; next[key] == nil {
			next[key] = layout.Depths(t.Snapshot)
		}
	}
	c.last = next
	return next
}
