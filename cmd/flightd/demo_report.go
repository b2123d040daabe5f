package main

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

// printSurveys shows the table before and after OPTIMIZE.
func printSurveys(out io.Writer, before, after survey) error {
	w := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	stages := []struct {
		name string
		survey
	}{{"before", before}, {"after", after}}

	fmt.Fprintf(w, "\nScan\t\tmatches\tfiles read\trows read\tbest of %d\n", demoScans)
	for i, label := range demoFilters {
		for _, stage := range stages {
			s := stage.scans[i]
			fmt.Fprintf(w, "%s\t%s\t%s\t%d of %d\t%.1f%%\t%.1f ms\n", label, stage.name, humanize.Comma(s.matches),
				s.FilesRead, s.FilesTotal, 100*float64(s.RowsRead)/float64(s.RowsTotal), 1000*s.took.Seconds())
			label = ""
		}
	}

	fmt.Fprint(w, "\nQuality\t\tdepth\tideal\tmax\tcoverage\toverlap\tskipping\trecommended\n")
	for i, label := range demoKeys {
		for _, stage := range stages {
			q := stage.quality.Columns[i]
			fmt.Fprintf(w, "%s\t%s\t%.1f\t%.1f\t%d\t%.0f%%\t%.2f\t%.2f\t%s\n", label, stage.name, *q.AvgDepth, *q.IdealDepth,
				*q.MaxDepth, *q.AvgCoveragePct, *q.OverlapRatio, *q.SkippingEffectiveness, stage.quality.Recommended)
			label = ""
		}
	}
	fmt.Fprint(w, "\nDepth is the number of files whose range holds a typical value. Run a server with: flightd serve\n")
	return w.Flush()
}
