package cli

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"flightd/internal/output"
	"flightd/layout"
)

// Number is the heading of a column of numbers.
func Number(name string) output.Column { return output.Column{Name: name, Number: true} }

// Bytes formats a size, such as 1.5 MiB.
func Bytes(n int64) string { return humanize.IBytes(uint64(n)) }

// ScoreColumns are the headings of ScoreCells.
var ScoreColumns = []output.Column{Number("depth"), Number("ideal"), Number("max"), Number("coverage"), Number("overlap"), Number("skipping")}

// ScoreCells formats how well one column is clustered.
func ScoreCells(q layout.ColumnReport) []string {
	return []string{
		score("%.1f", q.AvgDepth), score("%.1f", q.IdealDepth), score("%d", q.MaxDepth),
		score("%.0f%%", q.AvgCoveragePct), score("%.2f", q.OverlapRatio), score("%.2f", q.SkippingEffectiveness),
	}
}

// score shows a dash for a column that has no statistics.
func score[T any](format string, value *T) string {
	if value == nil {
		return "-"
	}
	return fmt.Sprintf(format, *value)
}
