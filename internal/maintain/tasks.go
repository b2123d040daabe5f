package maintain

import (
	"context"
	"math"
	"slices"
	"sync"

	"flightd/internal/auth"
	"flightd/internal/fault"
	"flightd/internal/rewrite"
	"flightd/internal/snapshot"
	"flightd/internal/txn"
	"flightd/layout"
)

// Planned is the outcome of plan_optimize.
type Planned struct {
	Transaction string `json:"transaction"`
	// Plan is the key for start_task and, once every task is finished, for accept.
	Plan  string `json:"plan"`
	Tasks int    `json:"tasks"`
}

// A taskPlan is an OPTIMIZE whose rewrites run on other machines.
type taskPlan struct {
	txn.StagedWrite
	*optimizer
	tasks []task
}

type task struct {
	*shardedBin
	shard rewrite.Shard
}

// A shardedBin collects the first good report of each of its shards.
type shardedBin struct {
	bin layout.Bin

	mu      sync.Mutex
	reports []*rewrite.Report
	// result or err is set by the last report.
	result *rewrite.Result
	err    error
}

// PlanOptimize begins a transaction that holds an OPTIMIZE, cut into independent tasks. Background
// work leaves the table alone until it ends, as that would take the same files.
// It aims for the wanted number of tasks, but each bin makes at least one.
func (svc *Service) PlanOptimize(ctx context.Context, w txn.Write, r OptimizeRequest, wanted int) (planned Planned, err error) {
	if wanted < 0 {
		return planned, fault.Invalid(`"tasks" must be above 0`)
	}
	// Background work stops first, so that the transaction sees all that it committed.
	resume, err := svc.Pause(ctx, w.Table)
	if err != nil {
		return planned, err
	}
	defer resume()
	if w.Transaction, err = svc.Begin(ctx); err != nil {
		return planned, err
	}
	_, err = svc.Run(ctx, w, auth.Admin, func(c *txn.Call) (none txn.Outcome, _ error) {
		c.Txn.AtEnd(svc.pauses.pause(w.Table))
		o := &optimizer{Call: c, svc: svc}
		if err := o.WithTable(ctx, func(tt *txn.TableTxn) error { return o.plan(ctx, tt, r) }); err != nil {
			return none, err
		}
		p := &taskPlan{optimizer: o, tasks: divide(o.bins, wanted)}
		p.Add = func(ctx context.Context) (txn.Outcome, error) {
			if err := o.WithTable(ctx, func(tt *txn.TableTxn) error { return p.addStatements(ctx, tt) }); err != nil {
				return none, err
			}
			return o.finish(ctx, r.Purge)
		}
		planned = Planned{w.Transaction, c.Txn.Stage(p), len(p.tasks)}
		return none, nil
	})
	if err != nil {
		_, _ = svc.Rollback(ctx, txn.EndRequest{Transaction: w.Transaction}) // The first error says more.
	}
	return planned, err
}

// divide gives each bin a part of the wanted tasks that follows its size.
func divide(bins []layout.Bin, wanted int) (tasks []task) {
	var total int64
	for _, bin := range bins {
		total += bin.Bytes()
	}
	for _, bin := range bins {
		fair := math.Round(float64(min(wanted, math.MaxInt32)) * float64(bin.Bytes()) / float64(total))
		sharded := &shardedBin{bin: bin, reports: make([]*rewrite.Report, rewrite.Shards(bin, int(fair)))}
		for i := range sharded.reports {
			tasks = append(tasks, task{sharded, rewrite.Shard{Index: i, Count: len(sharded.reports)}})
		}
	}
	return tasks
}

// StartRequest names a task of a plan.
type StartRequest struct {
	Transaction string `json:"transaction"`
	Plan        string `json:"plan"`
	Task        int    `json:"task"`
}

// StartTask begins an attempt, and returns what rewrite.RunTask needs. The first good report of each task counts.
func (svc *Service) StartTask(ctx context.Context, r StartRequest) (txn.Started, error) {
	return txn.WithStaged(ctx, svc.Manager, r.Transaction, r.Plan, func(p *taskPlan) (txn.Started, error) {
		if r.Task < 0 || r.Task >= len(p.tasks) {
			return txn.Started{}, fault.Invalid("there is no task %d: the plan has %d, counted from 0", r.Task, len(p.tasks))
		}
		t := p.tasks[r.Task]
		if t.finished() {
			return txn.Started{}, nil
		}
		encoded, err := rewrite.EncodeTask(p.view.Schema, t.bin, t.shard)
		finish := func(ctx context.Context, issued map[snapshot.FileID]bool, encoded []byte) (txn.Finished, error) {
			report, err := rewrite.CheckReport(ctx, svc.Store, t.bin, issued, encoded)
			if err == nil {
				t.finish(ctx, p.Txn, report)
			}
			return txn.Finished{}, err
		}
		return p.Txn.StartAttempt(&txn.Attempt{Table: t.table(), Finish: finish}, encoded), err
	})
}

func (p *taskPlan) addStatements(ctx context.Context, tt *txn.TableTxn) error {
	if tt.Snapshot() != p.view {
		return fault.Invalid("the transaction of plan_optimize must hold no other write to table %q", p.Table)
	}
	for i, t := range p.tasks {
		if !t.finished() {
			return fault.Invalid("task %d of the optimize is not finished, so nothing was changed", i)
		}
		if t.shard.Index < t.shard.Count-1 {
			continue
		}
		if t.err != nil {
			return t.err
		}
		r := &rewrittenBin{bin: t.bin, result: t.result, scope: p.view.Properties.ConflictScope}
		if _, err := p.Call.Add(ctx, tt, func(*txn.TableTxn) (*txn.Statement, error) { return r.statement(), nil }); err != nil {
			return err
		}
		count(&p.done, r.bin, r.outputs)
	}
	return nil
}

func (t task) finished() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.reports[t.shard.Index] != nil
}

// finish keeps a report, unless another attempt was first.
func (t task) finish(ctx context.Context, owner *txn.Txn, report *rewrite.Report) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.reports[t.shard.Index] != nil {
		return
	}
	if t.reports[t.shard.Index] = report; slices.Contains(t.reports, nil) {
		return
	}
	env := rewrite.Env{Store: owner.Store, TempDir: owner.Dir}
	if t.result, t.err = rewrite.Join(context.WithoutCancel(ctx), env, t.bin, t.reports); t.err == nil {
		owner.AtEnd(t.result.Close)
	}
}

// table returns the table that the task's files belong to.
func (t task) table() snapshot.TableID { return t.bin.Files[0].Table }
