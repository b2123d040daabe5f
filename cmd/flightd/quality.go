package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"

	"flightd/internal/client"
	"flightd/internal/output"
	"flightd/layout"
)

type qualityCommand struct {
	Table   string   `arg:"" help:"The table."`
	Columns []string `short:"c" placeholder:"COLUMN" help:"The columns to score (default: the clustering keys)."`
	filterFlags
	Grain string `enum:"file,row_group" default:"file" help:"What to score: file or row_group."`
	JSON  bool   `help:"Print the report as JSON."`
	serverFlags
}

func (c *qualityCommand) Help() string {
	return "Depth is the number of files whose range holds a typical value. With --where it scores only files that may match.\n\n" + examples(
		"flightd quality sales",
		"flightd quality sales --columns amount --grain row_group --json",
	)
}

var recommendations = map[string]string{"none": "nothing", "optimize": "flightd optimize", "full": "flightd optimize --full"}

func (c *qualityCommand) Run(ctx context.Context, out io.Writer) error {
	var report layout.Report
	if err := c.do(ctx, "clustering_quality", c.request(c.Table, client.Object{"columns": c.Columns, "grain": c.Grain}), &report); err != nil {
		return err
	}
	if c.JSON {
		return json.NewEncoder(out).Encode(report)
	}
	if len(report.Columns) == 0 {
		fmt.Fprintln(out, "The table has no clustering keys. Name the columns to score with --columns.")
	} else if err := c.printScores(out, report.Columns); err != nil {
		return err
	}
	_, err := fmt.Fprintf(out, "\n%s not clustered, %s. Recommended: %s.\n",
		bytesText(report.UnclusteredBytes), output.Count(report.DeletedRows, "deleted row"), recommendations[report.Recommended])
	return err
}

func (c *qualityCommand) printScores(out io.Writer, columns []layout.ColumnReport) error {
	scores := output.NewTable(out, widthOf(out), append([]output.Column{{Name: "column"}, number(c.Grain + "s")}, scoreColumns...)...)
	for _, q := range columns {
		if err := scores.Add(append([]string{q.ColumnName, strconv.Itoa(q.NumFiles)}, scoreCells(q)...)...); err != nil {
			return err
		}
	}
	return scores.Flush()
}

var scoreColumns = []output.Column{number("depth"), number("ideal"), number("max"), number("coverage"), number("overlap"), number("skipping")}

func scoreCells(q layout.ColumnReport) []string {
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
