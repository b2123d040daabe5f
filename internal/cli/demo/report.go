package demo

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/dustin/go-humanize"

	"flightd/internal/cli"
	"flightd/internal/output"
)

// printMeasurements shows the table before and after OPTIMIZE.
func printMeasurements(out io.Writer, before, after measurement) (err error) {
	stages := []struct {
		name string
		measurement
	}{{"before", before}, {"after", after}}

	fmt.Fprintln(out)
	scans := output.NewTable(out, 0, output.Column{Name: "Scan"}, output.Column{},
		cli.Number("matches"), cli.Number("files read"), cli.Number("rows read"), cli.Number(fmt.Sprint("best of ", timedRuns)))
	for i, label := range filters {
		for _, stage := range stages {
			s := stage.scans[i]
			err = errors.Join(err, scans.Add(label, stage.name, humanize.Comma(s.matches), fmt.Sprintf("%d of %d", s.FilesRead, s.FilesTotal),
				fmt.Sprintf("%.1f%%", 100*float64(s.RowsRead)/float64(s.RowsTotal)), fmt.Sprintf("%.1f ms", 1000*s.took.Seconds())))
			label = ""
		}
	}
	err = errors.Join(err, scans.Flush())

	fmt.Fprintln(out)
	scores := output.NewTable(out, 0, slices.Concat([]output.Column{{Name: "Quality"}, {}}, cli.ScoreColumns, []output.Column{{Name: "recommended"}})...)
	for i, label := range keys {
		for _, stage := range stages {
			row := slices.Concat([]string{label, stage.name}, cli.ScoreCells(stage.quality.Columns[i]), []string{stage.quality.Recommended})
			err, label = errors.Join(err, scores.Add(row...)), ""
		}
	}
	err = errors.Join(err, scores.Flush())
	fmt.Fprint(out, "\nDepth is the number of files whose range holds a typical value.\n")
	return err
}
