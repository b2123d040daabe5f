package metrics

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

const prefix = "flightd_"

// MaxTables is how many tables, the largest, may have series of their own.
const MaxTables = 100

// Levels is a server's state at a scrape.
type Levels struct {
	Tables, Transactions int
	Files, Bytes         int64
	FreeBytes            int64
	Cache                Cache
	Pools                []Pool
	// Largest holds up to MaxTables.
	Largest []Table
}

// Cache is the cache of decoded data.
type Cache struct{ Hits, Misses, Bytes, LimitBytes int64 }

// Pool is one pool of the memory budget.
type Pool struct {
	Name              string
	Bytes, LimitBytes int64
}

// Table is one table's size and clustering.
type Table struct {
	Name                            string
	Rows, DeletedRows, Files, Bytes int64
	// Depths holds the mean depth of each clustering key that has one.
	Depths map[string]float64
}

type levelCollector func() Levels

// Describe sends nothing, which leaves the checks to each scrape.
func (levelCollector) Describe(chan<- *prometheus.Desc) {}

func (levels levelCollector) Collect(out chan<- prometheus.Metric) {
	send := func(name, help string, value float64, labels prometheus.Labels) {
		kind := prometheus.GaugeValue
		if strings.HasSuffix(name, "_total") {
			kind = prometheus.CounterValue
		}
		description := prometheus.NewDesc(prefix+name, help, nil, labels)
		metric, err := prometheus.NewConstMetric(description, kind, value)
		if err != nil {
			metric = prometheus.NewInvalidMetric(description, err)
		}
		out <- metric
	}
	now := levels()
	send("tables", "Tables.", float64(now.Tables), nil)
	send("files", "Data files in the tables' present versions.", float64(now.Files), nil)
	send("bytes", "Size of the tables' present versions.", float64(now.Bytes), nil)
	send("disk_free_bytes", "Free space on the disk of the manifest.", float64(now.FreeBytes), nil)
	send("open_transactions", "Transactions that are open.", float64(now.Transactions), nil)
	send("cache_hits_total", "Column chunks found in the cache.", float64(now.Cache.Hits), nil)
	send("cache_misses_total", "Column chunks not found in the cache.", float64(now.Cache.Misses), nil)
	send("cache_bytes", "Decoded data in the cache.", float64(now.Cache.Bytes), nil)
	send("cache_limit_bytes", "What the cache may hold now.", float64(now.Cache.LimitBytes), nil)
	for _, pool := range now.Pools {
		labels := prometheus.Labels{"pool": pool.Name}
		send("memory_pool_bytes", "Memory that is reserved in a pool.", float64(pool.Bytes), labels)
		send("memory_pool_limit_bytes", "Memory that is set aside for a pool.", float64(pool.LimitBytes), labels)
	}
	for _, t := range now.Largest {
		labels := prometheus.Labels{"table": t.Name}
		send("table_rows", "A table's rows.", float64(t.Rows), labels)
		send("table_deleted_rows", "Deleted rows that are still in a table's files.", float64(t.DeletedRows), labels)
		send("table_files", "A table's data files.", float64(t.Files), labels)
		send("table_bytes", "Size of a table's data files.", float64(t.Bytes), labels)
		for key, depth := range t.Depths {
			send("clustering_depth", "Files whose range holds a typical value of a key.", depth,
				prometheus.Labels{"table": t.Name, "key": strings.ToValidUTF8(key, "?")})
		}
	}
}
