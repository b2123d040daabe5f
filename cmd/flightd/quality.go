package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"

	"flightd/internal/cli"
	"flightd/internal/client"
	"flightd/internal/inspect"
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
	var report inspect.QualityReport
	if err := c.do(ctx, "clustering_quality", c.request(c.Table, client.Object{"columns": c.Columns, "grain": c.Grain}), &report); err != nil {
		return err
	}
	if c.JSON {
		return json.NewEncoder(out).Encode(report)
	}
	if len(report.Columns) == 0 && report.Learned != nil {
		fmt.Fprintln(out, "CLUSTER BY AUTO has chosen no keys yet.")
	} else if len(report.Columns) == 0 {
		fmt.Fprintln(out, "The table has no clustering keys. Name the columns to score with --columns.")
	} else if err := c.printScores(out, report.Columns); err != nil {
		return err
	}
	if err := printLearned(out, report.Learned); err != nil {
		return err
	}
	_, err := fmt.Fprintf(out, "\n%s not clustered, %s. Recommended: %s.\n",
		cli.Bytes(report.UnclusteredBytes), output.Count(report.DeletedRows, "deleted row"), recommendations[report.Recommended])
	return err
}

func printLearned(out io.Writer, l *inspect.Learned) error {
	if l == nil || l.NextFit == nil {
		return nil
	}
	fmt.Fprintln(out)
	kinds := output.NewTable(out, cli.Width(out), output.Column{Name: "filters on"}, cli.Number("weight"), cli.Number("rows read"), cli.Number("after --full"))
	for _, k := range l.Kinds {
		if err := kinds.Add(k.String(), inspect.Percent(k.Weight), inspect.Percent(k.NextFit.Before), inspect.Percent(k.NextFit.After)); err != nil {
			return err
		}
	}
	err := kinds.Flush()
	if l.LastFit != nil {
		fmt.Fprintf(out, "\nAt the last fit, filters read %s.\n", l.LastFit)
	}
	return err
}

func (c *qualityCommand) printScores(out io.Writer, columns []layout.ColumnReport) error {
	scores := output.NewTable(out, cli.Width(out), append([]output.Column{{Name: "column"}, cli.Number(c.Grain + "s")}, cli.ScoreColumns...)...)
	for _, q := range columns {
		if err := scores.Add(append([]string{q.ColumnName, strconv.Itoa(q.NumFiles)}, cli.ScoreCells(q)...)...); err != nil {
			return err
		}
	}
	return scores.Flush()
}
