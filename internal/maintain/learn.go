package maintain

import (
	"context"
	"fmt"
	"math"
	"strings"

	"flightd/internal/advice"
	"flightd/internal/snapshot"
	"flightd/internal/workload"
	"flightd/layout"
)

const (
	// enoughFilters is how many filters the background waits for before it first clusters a table under CLUSTER BY AUTO,
	// and how many more must come before any OPTIMIZE looks at the layout's cost again.
	enoughFilters = 32

	// A review reads the filtered columns of the whole table. So it waits until filters have read the table once, and
	// waitGrowth times as long after each review, up to longestWaitReads. If the layout's cost moves by costDrift, the
	// wait starts over.
	waitGrowth       = 4
	longestWaitReads = 1024
	costDrift        = 1.2

	// A plan that rewrites reportedShare of the table records what the filters read before and after it.
	reportedShare = 0.25
)

// A review is the last search for files that are worth laying out again.
type review struct {
	// filterCount and share are the summary's Count and the predicted reads at that time. wait is in reads of the table.
	filterCount int64
	share, wait float64
}

// pickLearned plans an OPTIMIZE under CLUSTER BY AUTO.
func (o *optimizer) pickLearned(ctx context.Context, dryRun bool) (plan layout.Plan, err error) {
	env, request := advice.Env{Scanner: o.Txn.Scanner, Workload: o.svc.Workload, Memory: o.Txn.Memory}, &o.asked
	if o.unfiltered { // Else each start would sample and review every table.
		request.Learning = layout.LastLearning(o.view)
		if plan = layout.Pick(o.view, *request); len(request.Learning.Keys) > 0 && len(plan.Bins) == 0 {
			return plan, nil
		}
	}
	summary := o.svc.Workload.Summary(o.view.Table)
	if !o.background {
		if summary, err = o.svc.Workload.Refresh(ctx, o.view); err != nil {
			return plan, err
		}
	} else if summary != nil && summary.Count < enoughFilters && len(layout.Keys(o.view)) == 0 {
		summary = nil
	}
	if request.Learning, err = env.Learn(ctx, o.view, summary); err != nil {
		return plan, err
	}
	if plan = layout.Pick(o.view, *request); request.Learning.Demand == nil || o.view.Totals.LiveRows == 0 {
		return plan, nil
	}
	return o.review(ctx, env, plan, summary, dryRun)
}

// review adds the files that are worth laying out again to a plan, if a review is due. It also predicts the effect of a
// plan that is large.
func (o *optimizer) review(ctx context.Context, env advice.Env, plan layout.Plan, summary *workload.Summary, dryRun bool) (layout.Plan, error) {
	r, planned := &o.asked, layout.LatestLearned(o.view).FilterCount
	found, _ := o.svc.reviews.LoadOrStore(o.view.Table, review{filterCount: planned})
	last, _ := found.(review)
	filters := math.Abs(float64(summary.Count - last.filterCount)) // A summary that was lost starts again from 0.
	// With no filter since the last rewrite was planned, this is a second OPTIMIZE, and must write nothing.
	due := filters >= enoughFilters && summary.Count != planned && r.Properties.AutoRecluster && !r.Full && !r.Purge &&
		r.Where == nil && r.MaxBytes == 0
	large := float64(plan.Rows()) >= reportedShare*float64(o.view.Totals.LiveRows)
	if !due && !large {
		return plan, nil
	}
	model, err := env.Model(ctx, o.view, r.Learning)
	if err != nil {
		return plan, err
	}
	defer model.Close()
	share, wait := model.Clustered(), last.wait
	if max(share, last.share) >= costDrift*min(share, last.share) {
		wait = 1
	}
	if due = due && filters*share >= wait; !due && !large {
		return plan, nil
	}
	if err = model.Sample(ctx); err == nil && due {
		r.Learning.Refit, err = model.Refit(ctx, *r, summary.Volume)
	}
	if err != nil {
		return plan, err
	}
	if refits := r.Learning.Refit != nil; refits || large {
		before, after := model.Present().Share, model.After(layout.Pick(o.view, *r)).Share
		r.Learning.Fit = &snapshot.Fit{Before: float32(before), After: float32(after)}
		if plan = layout.Pick(o.view, *r); refits {
			o.explainRefit(before, after)
		}
	}
	if due && !dryRun {
		o.svc.reviews.Store(o.view.Table, review{summary.Count, share, min(waitGrowth*wait, longestWaitReads)})
	}
	return plan, nil
}

// explainRefit adds to the note of the OPTIMIZE's commits.
func (o *optimizer) explainRefit(before, after float64) {
	var names []string
	for _, key := range layout.KeysOf(o.view, o.asked.Learning.Keys) {
		names = append(names, key.Name)
	}
	why := fmt.Sprintf("laid out again, as the filters on %.200s read %.3g%% of the rows, and should now read %.3g%%",
		strings.Join(names, ", "), 100*before, 100*after)
	o.Note = strings.TrimPrefix(o.Note+": "+why, ": ")
}
