// Package metrics counts what a server does, and shows it in Prometheus' form. Counters change once
// for a call, a scan or a commit, and gauges are read only at a scrape.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

const prefix = "flightd_"

// Metrics is one server's counters. INVARIANT: no client's text becomes a label of one.
type Metrics struct {
	// CallSeconds is by call, and Calls by call and gRPC code.
	CallSeconds *prometheus.HistogramVec
	Calls       *prometheus.CounterVec
	OpenCalls   prometheus.Gauge

	RowsRead, RowsSkipped, RowsReturned, SlowScans prometheus.Counter

	// AddedBytes and AddedRows are by operation.
	AddedBytes, AddedRows                       *prometheus.CounterVec
	RewriteSeconds, Commits, Conflicts, Retries prometheus.Counter

	registry *prometheus.Registry
}

// New returns counters at zero. Each scrape calls readGauges.
func New(readGauges func(Report)) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(gauges(readGauges), collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(prometheus.WrapRegistererWithPrefix(prefix, registry))
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name + "_total", Help: help}, labels)
	}
	counter := func(name, help string) prometheus.Counter { return counters(name, help).WithLabelValues() }
	return &Metrics{
		CallSeconds: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "call_seconds", Help: "Time from a call's start to its end.",
			Buckets: []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10, 60, 600},
		}, []string{"call"}),
		Calls:     counters("calls", "Calls that have ended.", "call", "code"),
		OpenCalls: with.NewGauge(prometheus.GaugeOpts{Name: "open_calls", Help: "Calls under way."}),

		RowsRead:     counter("scan_rows_read", "Rows in the row groups that scans read."),
		RowsSkipped:  counter("scan_rows_skipped", "Rows in the files and row groups that statistics ruled out."),
		RowsReturned: counter("scan_rows_returned", "Rows that scans gave."),
		SlowScans:    counter("slow_scans", "Scans that were logged as slow."),

		AddedBytes:     counters("added_bytes", "Size of the files that commits added.", "operation"),
		AddedRows:      counters("added_rows", "Rows in the files that commits added.", "operation"),
		RewriteSeconds: counter("rewrite_seconds", "Time that this server spent on OPTIMIZE's rewrites."),
		Commits:        counter("commits", "Versions of tables that were committed."),
		Conflicts:      counter("conflicts", "Calls that failed with a conflict."),
		Retries:        counter("conflict_retries", "Times that the server ran a statement again after a conflict."),

		registry: registry,
	}
}
