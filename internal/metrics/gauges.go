package metrics

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

// Report adds a value to a scrape. One whose name ends in _total is a counter, and any other a gauge.
type Report func(name, help string, value float64, labels map[string]string)

// gauges is a collector of the values that are read at each scrape.
type gauges func(Report)

// Describe sends nothing, so Prometheus checks the metrics at each scrape instead.
func (gauges) Describe(chan<- *prometheus.Desc) {}

func (read gauges) Collect(out chan<- prometheus.Metric) {
	read(func(name, help string, value float64, labels map[string]string) {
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
	})
}
