package table

import (
	"context"
	"encoding/json"
	"errors"
	"runtime"
	"sync"
	"time"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/layout"
)

// progressInterval is the least time between two reports of progress within a bin.
const progressInterval = 100 * time.Millisecond

// OptimizeRequest is the body of optimize.
type OptimizeRequest struct {
	Write
	Full       bool                       `json:"full,omitempty"`
	Purge      bool                       `json:"purge,omitempty"`
	Where      string                     `json:"where,omitempty"`
	Params     []json.RawMessage          `json:"params,omitempty"`
	DryRun     bool                       `json:"dry_run,omitempty"`
	MaxBytes   *int64                     `json:"max_bytes,omitempty"`
	Properties map[string]json.RawMessage `json:"properties,omitempty"`
}

// Optimized is what an OPTIMIZE did. A dry run counts what it would remove, and adds nothing.
type Optimized struct {
	FilesRemoved  int      `json:"files_removed"`
	FilesAdded    int      `json:"files_added"`
	BytesRemoved  int64    `json:"bytes_removed"`
	BytesAdded    int64    `json:"bytes_added"`
	RowsRewritten int64    `json:"rows_rewritten"`
	Reasons       []string `json:"reasons"`
}

// Progress says how far an OPTIMIZE is.
type Progress struct {
	BinsDone  int   `json:"bins_done"`
	Bins      int   `json:"bins"`
	RowsDone  int64 `json:"rows_done"`
	RowsTotal int64 `json:"rows_total"`
}

// Optimize clusters and merges files. Outside a transaction each bin is a commit, so what it
// finished stays if it is stopped. It calls report from one goroutine at a time.
func (db *DB) Optimize(ctx context.Context, r OptimizeRequest, report func(Progress)) (Outcome, error) {
	if r.MaxBytes != nil && *r.MaxBytes <= 0 {
		return Outcome{}, fault.Invalid(`"max_bytes" must be above 0`)
	}
	if r.DryRun {
		r.RequestID = ""
	} else {
		resume, err := db.pauseFor(ctx, r.Table)
		if err != nil {
			return Outcome{}, err
		}
		defer resume()
	}
	return db.perform(ctx, r.Write, snapshot.Optimize, r, func(c *call) (Outcome, error) {
		o := &optimizer{call: c, workers: runtime.GOMAXPROCS(0), report: report}
		if err := c.withDraft(ctx, func(d *draft) error { return o.plan(d, r) }); err != nil {
			return Outcome{}, err
		}
		if r.DryRun {
			for _, bin := range o.bins {
				o.done.count(bin, nil)
			}
			return Outcome{Version: o.view.Version, Optimized: &o.done}, nil
		}
		if err := o.run(ctx); err != nil {
			return Outcome{}, err
		}
		if r.Purge {
			if err := o.completePurge(ctx); err != nil {
				return Outcome{}, err
			}
		}
		return o.finish(ctx, r.Purge)
	})
}

// optimizer is one OPTIMIZE. Its call's job pins the files that it planned with.
type optimizer struct {
	*call
	background bool
	// spareRows is the background's layout.Request.SpareRows.
	spareRows int64
	workers   int
	report    func(Progress)

	view  *snapshot.Snapshot
	asked layout.Request
	bins  []layout.Bin
	done  Optimized
	// overtaken says that a planned file was gone when its turn came.
	overtaken bool
}

func (o *optimizer) plan(d *draft, r OptimizeRequest) (err error) {
	if o.view, err = d.existing(); err != nil {
		return err
	}
	request := layout.Request{Full: r.Full, Purge: r.Purge, SpareRows: o.spareRows}
	if r.MaxBytes != nil {
		request.MaxBytes = *r.MaxBytes
	}
	if request.Properties, err = o.view.Properties.With(r.Properties); err != nil {
		return err
	}
	if request.Where, err = optionalFilter(r.Where, r.Params, o.view.Schema); err != nil {
		return err
	}
	plan := layout.Pick(o.view, request)
	o.asked, o.bins, o.done.Reasons = request, plan.Bins, plan.Reasons
	return nil
}

func (done *Optimized) count(bin layout.Bin, added []*snapshot.File) {
	for _, file := range bin.Files {
		if file.LiveRows() > 0 {
			done.FilesRemoved++
			done.BytesRemoved += file.Bytes
			done.RowsRewritten += file.LiveRows()
		}
	}
	for _, file := range added {
		done.FilesAdded++
		done.BytesAdded += file.Bytes
	}
}

func (o *optimizer) run(ctx context.Context) error {
	progress := Progress{Bins: len(o.bins)}
	for _, bin := range o.bins {
		progress.RowsTotal += bin.Rows()
	}
	var mu sync.Mutex
	var reported time.Time
	for _, bin := range o.bins {
		o.report(progress)
		err := o.runBin(ctx, bin, func(rows int64) {
			mu.Lock()
			defer mu.Unlock()
			if now := progress; o.background || time.Since(reported) >= progressInterval {
				now.RowsDone += min(rows, bin.Rows())
				o.report(now)
				reported = time.Now()
			}
		})
		if err != nil {
			return err
		}
		progress.BinsDone++
		progress.RowsDone += bin.Rows()
	}
	if len(o.bins) > 0 {
		o.report(progress)
	}
	return nil
}

// runBin rewrites what is left of a bin. If a rival takes an input meanwhile, a single statement
// goes again with the rest, which are fewer each time.
func (o *optimizer) runBin(ctx context.Context, bin layout.Bin, progress func(rows int64)) error {
	for {
		var r *rewriting
		err := o.statement(func(c *call) error {
			c.request = request{} // Only the last statement leaves a receipt.
			_, err := c.write(ctx, func(d *draft) (s *step, err error) {
				if r, err = o.rewrite(ctx, d, bin, progress); err != nil {
					return nil, err
				}
				return o.narrow(r.step()), nil
			})
			return err
		})
		if err == nil {
			o.done.count(r.bin, r.outputs)
		}
		if !errors.As(err, new(inputTaken)) || o.view.Properties.ConflictScope == snapshot.PartitionScope {
			return err
		}
	}
}

// narrow makes a step's expected_version count only the rows that match the request's filter.
func (o *optimizer) narrow(s *step) *step {
	if o.asked.Where != nil {
		s.where = o.job.db.scanner.Matcher(o.asked.Where)
	}
	return s
}

// statement lends use a call in the transaction or, without one, in a job that starts now.
func (o *optimizer) statement(use func(*call) error) error {
	c := *o.call
	if !c.job.explicit {
		c.job = c.job.db.newJob(c.job.caller, c.job.db.manifest.Pin(c.Table))
		defer c.job.release()
	}
	return use(&c)
}

// finish leaves the request's receipt. After a purge, it also drops the categories of no row.
func (o *optimizer) finish(ctx context.Context, purge bool) (outcome Outcome, err error) {
	err = o.statement(func(c *call) error {
		outcome, err = c.write(ctx, func(d *draft) (s *step, err error) {
			s = idleStep()
			if purge {
				if s, err = pruneCategories(ctx, d); err != nil {
					return nil, err
				}
			}
			s.report = func(outcome *Outcome) { outcome.Optimized = &o.done }
			return o.narrow(s), nil
		})
		return err
	})
	return outcome, err
}
