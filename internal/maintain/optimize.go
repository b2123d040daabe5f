// Package maintain keeps tables in shape: OPTIMIZE, here or as tasks for other machines, vacuum,
// and the scheduler that runs both in the background.
package maintain

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"flightd/internal/auth"
	"flightd/internal/deltalog"
	"flightd/internal/expr"
	"flightd/internal/indexer"
	"flightd/internal/query"
	"flightd/internal/snapshot"
	"flightd/internal/txn"
	"flightd/layout"
)

// progressInterval is the least time between two reports of progress within a bin.
const progressInterval = 100 * time.Millisecond

// Service runs maintenance. It is safe for concurrent use.
type Service struct {
	*txn.Manager
	Query   *query.Service
	Delta   *deltalog.Publisher
	Indexer *indexer.Indexer

	pauses  pauses
	dropped droppedTables
	// reviews holds the last review of each table, by id. Losing one costs only another review.
	reviews sync.Map
}

// OptimizeRequest says which files an OPTIMIZE rewrites.
type OptimizeRequest struct {
	Full, Purge, DryRun bool
	Where               *expr.Unbound
	// MaxBytes is 0 for no limit.
	MaxBytes int64
	// Properties override the table's for this run.
	Properties snapshot.PropertyChanges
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
func (svc *Service) Optimize(ctx context.Context, w txn.Write, r OptimizeRequest, report func(Progress)) (txn.Outcome, error) {
	if r.DryRun {
		w.RequestID = ""
	} else {
		resume, err := svc.Pause(ctx, w.Table)
		if err != nil {
			return txn.Outcome{}, err
		}
		defer resume()
	}
	return svc.Run(ctx, w, auth.Admin, func(c *txn.Call) (txn.Outcome, error) {
		o := &optimizer{Call: c, svc: svc, workers: runtime.GOMAXPROCS(0), report: report}
		if err := c.WithTable(ctx, func(tt *txn.TableTxn) error { return o.plan(ctx, tt, r) }); err != nil {
			return txn.Outcome{}, err
		}
		if r.DryRun {
			for _, bin := range o.bins {
				count(&o.done, bin, nil)
			}
			return txn.Outcome{Version: o.view.Version, Optimized: &o.done}, nil
		}
		if err := o.run(ctx); err != nil {
			return txn.Outcome{}, err
		}
		if r.Purge {
			if err := o.completePurge(ctx); err != nil {
				return txn.Outcome{}, err
			}
		}
		if !c.Txn.Explicit() {
			svc.Indexer.Update(ctx, w.Table)
		}
		return o.finish(ctx, r.Purge)
	})
}

// optimizer is one OPTIMIZE. Its call's transaction pins the files that it planned with.
type optimizer struct {
	*txn.Call
	svc        *Service
	background bool
	// unfiltered says that the background has seen no filter on the table since the server started.
	unfiltered bool
	// extraRows is the background's layout.Request.ExtraRows.
	extraRows int64
	workers   int
	report    func(Progress)

	view  *snapshot.Snapshot
	asked layout.Request
	bins  []layout.Bin
	done  txn.Optimized
	// inputReplaced says that a planned file was gone when its turn came.
	inputReplaced bool
}

func (o *optimizer) plan(ctx context.Context, tt *txn.TableTxn, r OptimizeRequest) (err error) {
	if o.view, err = tt.Existing(); err != nil {
		return err
	}
	request := layout.Request{Full: r.Full, Purge: r.Purge, MaxBytes: r.MaxBytes, ExtraRows: o.extraRows}
	if request.Properties, err = o.view.Properties.With(r.Properties); err != nil {
		return err
	}
	if request.Where, err = r.Where.Filter(o.view.Schema.Fields()); err != nil {
		return err
	}
	asked := *o.view.Definition
	asked.Properties, o.asked = request.Properties, request
	if err := asked.CheckLayout(); err != nil {
		return err
	}
	var plan layout.Plan
	if o.view.ClusterByAuto {
		plan, err = o.pickLearned(ctx, r.DryRun)
	} else {
		plan = layout.Pick(o.view, request)
	}
	o.bins, o.done.Reasons = plan.Bins, plan.Reasons
	return err
}

// count adds a bin and its new files to an outcome.
func count(done *txn.Optimized, bin layout.Bin, added []*snapshot.File) {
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

// runBin rewrites what is left of a bin. If a concurrent write takes an input meanwhile, a single statement
// goes again with the rest, which are fewer each time.
func (o *optimizer) runBin(ctx context.Context, bin layout.Bin, progress func(rows int64)) error {
	for {
		var r *rewrittenBin
		_, err := o.ExecutePart(ctx, txn.EarlyPart, func(tt *txn.TableTxn) (s *txn.Statement, err error) {
			if r, err = o.rewrite(ctx, tt, bin, progress); err != nil {
				return nil, err
			}
			return o.limitExpectedVersion(r.statement()), nil
		})
		if err == nil {
			count(&o.done, r.bin, r.outputs)
		}
		if !errors.As(err, new(inputTaken)) || o.view.Properties.ConflictScope == snapshot.PartitionScope {
			return err
		}
	}
}

// limitExpectedVersion makes a statement's expected_version count only the rows that match the request's filter.
func (o *optimizer) limitExpectedVersion(s *txn.Statement) *txn.Statement {
	if o.asked.Where != nil {
		s.Where = o.Txn.Scanner.Matcher(o.asked.Where)
	}
	return s
}

// finish leaves the request's receipt. After a purge, it also drops the categories of no row.
func (o *optimizer) finish(ctx context.Context, purge bool) (txn.Outcome, error) {
	return o.ExecutePart(ctx, txn.LastPart, func(tt *txn.TableTxn) (s *txn.Statement, err error) {
		s = txn.NoChange()
		if purge {
			if s, err = pruneCategories(ctx, tt); err != nil {
				return nil, err
			}
		}
		s.Report = func(outcome *txn.Outcome) { outcome.Optimized = &o.done }
		return o.limitExpectedVersion(s), nil
	})
}
