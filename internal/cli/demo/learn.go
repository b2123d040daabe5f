package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"

	"flightd/internal/cli"
	"flightd/internal/client"
	"flightd/internal/inspect"
	"flightd/internal/output"
	"flightd/scan"
)

// The table learns from so many filters of each of habits, and is then tried on some others.
const learnedFilters, triedFilters = 60, 20

// habits are kinds of filter that the demo's keys serve badly.
var habits = []struct {
	name string
	draw func(*rand.Rand) string
}{
	{"a recent week in one region", func(rng *rand.Rand) string {
		first := salesFirstDay.ToTime().AddDate(0, 0, salesDays-7-rng.IntN(30))
		return fmt.Sprintf("order_date BETWEEN '%s' AND '%s' AND region = '%s'",
			first.Format("2006-01-02"), first.AddDate(0, 0, 6).Format("2006-01-02"), salesRegions[rng.IntN(len(salesRegions))])
	}},
	{"one customer", func(rng *rand.Rand) string { return fmt.Sprint("customer_id = ", rng.IntN(salesCustomers)) }},
	{"the largest orders", func(rng *rand.Rand) string { return fmt.Sprint("amount >= ", 495+rng.IntN(5)) }},
}

// learn lets the table choose its own layout, and shows what that does for filters that it has not seen.
func learn(ctx context.Context, flightd *client.Client, out io.Writer) error {
	rng := rand.New(rand.NewPCG(1, 1))
	for i := range learnedFilters * len(habits) {
		if _, err := countRows(ctx, flightd, client.Object{"table": table, "where": habits[i%len(habits)].draw(rng), "limit": 1}); err != nil {
			return err
		}
	}
	before, err := sharesRead(ctx, flightd)
	if err != nil {
		return err
	}
	var described inspect.Description
	if err := errors.Join(
		flightd.Do(ctx, "alter_table", client.Object{"table": table, "cluster_by": "auto"}, new(any)),
		flightd.Do(ctx, "optimize", client.Object{"table": table, "full": true}, new(any)),
		flightd.Do(ctx, "describe", client.Object{"table": table}, &described),
	); err != nil {
		return err
	}
	after, err := sharesRead(ctx, flightd)
	if err != nil {
		return err
	}
	if len(described.ClusterBy) == 0 {
		fmt.Fprintln(out, "\nThe table is too small to gain by CLUSTER BY AUTO.")
		return nil
	}
	fmt.Fprintf(out, "\nThen came %d filters of three kinds. With CLUSTER BY AUTO, the table learned from them to cut by\n%s. New filters of those kinds read:\n\n",
		learnedFilters*len(habits), strings.Join(described.ClusterBy, ", "))
	shares := output.NewTable(out, 0, output.Column{Name: "Filter"}, cli.Number("with our keys"), cli.Number("with AUTO"))
	for i, habit := range habits {
		err = errors.Join(err, shares.Add(habit.name, inspect.Percent(before[i]), inspect.Percent(after[i])))
	}
	return errors.Join(err, shares.Flush())
}

// sharesRead returns the mean share of the rows that each of habits reads. It tries the same filters each time.
func sharesRead(ctx context.Context, flightd *client.Client) ([]float64, error) {
	rng, shares := rand.New(rand.NewPCG(2, 2)), make([]float64, len(habits))
	for i, habit := range habits {
		for range triedFilters {
			var e scan.Explanation
			if err := flightd.Do(ctx, "explain", client.Object{"table": table, "where": habit.draw(rng)}, &e); err != nil {
				return nil, err
			}
			shares[i] += float64(e.RowsRead) / float64(e.RowsTotal) / triedFilters
		}
	}
	return shares, nil
}
