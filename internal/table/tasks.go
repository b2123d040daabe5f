package table

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"
	"sync"

	"flightd/internal/fault"
	"flightd/internal/rewrite"
	"flightd/internal/snapshot"
	"flightd/layout"
)

// PlanRequest is the body of plan_optimize.
type PlanRequest struct {
	Table      string                     `json:"table"`
	Note       string                     `json:"note,omitempty"`
	Full       bool                       `json:"full,omitempty"`
	Purge      bool                       `json:"purge,omitempty"`
	Where      string                     `json:"where,omitempty"`
	Params     []json.RawMessage          `json:"params,omitempty"`
	MaxBytes   *int64                     `json:"max_bytes,omitempty"`
	Properties map[string]json.RawMessage `json:"properties,omitempty"`
	// Tasks is about how many are wanted. Each bin makes at least one.
	Tasks int `json:"tasks,omitempty"`
}

// Planned is the outcome of plan_optimize.
type Planned struct {
	Transaction string `json:"transaction"`
	// Plan is the key for start_task and, once every task is finished, for accept.
	Plan  string `json:"plan"`
	Tasks int    `json:"tasks"`
}

// A taskPlan is an OPTIMIZE whose rewrites run on other machines.
type taskPlan struct {
	held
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
func (db *DB) PlanOptimize(ctx context.Context, r PlanRequest) (Planned, error) {
	if r.Tasks < 0 || r.MaxBytes != nil && *r.MaxBytes <= 0 {
		return Planned{}, fault.Invalid(`"tasks" and "max_bytes" must be above 0`)
	}
	if err := cmp.Or(checkName(r.Table), checkLabels(r.Note, "")); err != nil {
		return Planned{}, err
	}
	resume, err := db.pauseFor(ctx, r.Table)
	if err != nil {
		return Planned{}, err
	}
	var t *transaction
	id, err := db.Begin(ctx)
	if err == nil {
		t, err = db.join(ctx, id)
	}
	if err != nil {
		resume()
		return Planned{}, err
	}
	defer t.leave()
	t.atEnd(resume)

	o := &optimizer{call: &call{Write: Write{Table: r.Table, Note: r.Note}, job: t.job}}
	request := OptimizeRequest{Full: r.Full, Purge: r.Purge, Where: r.Where, Params: r.Params, MaxBytes: r.MaxBytes, Properties: r.Properties}
	if err := o.withDraft(ctx, func(d *draft) error { return o.plan(d, request) }); err != nil {
		t.rollback()
		return Planned{}, err
	}
	p := &taskPlan{optimizer: o, tasks: divide(o.bins, r.Tasks)}
	p.add = func(ctx context.Context) (Outcome, error) {
		if err := o.withDraft(ctx, func(d *draft) error { return p.addSteps(ctx, d) }); err != nil {
			return Outcome{}, err
		}
		return o.finish(ctx, r.Purge)
	}
	return Planned{t.id, t.hold(p), len(p.tasks)}, nil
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

func (p *taskPlan) addSteps(ctx context.Context, d *draft) error {
	if d.view() != p.view {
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
		r := &rewriting{bin: t.bin, result: t.result, scope: p.view.Properties.ConflictScope}
		if _, err := p.addStep(ctx, d, func(*draft) (*step, error) { return r.step(), nil }); err != nil {
			return err
		}
		p.done.count(r.bin, r.outputs)
	}
	return nil
}

func (t task) finished() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.reports[t.shard.Index] != nil
}

// finish keeps a report, unless another attempt was first.
func (t task) finish(ctx context.Context, j *job, report *rewrite.Report) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.reports[t.shard.Index] != nil {
		return
	}
	if t.reports[t.shard.Index] = report; slices.Contains(t.reports, nil) {
		return
	}
	env := rewrite.Env{Store: j.db.store, TempDir: j.db.options.Dir}
	if t.result, t.err = rewrite.Join(context.WithoutCancel(ctx), env, t.bin, t.reports); t.err == nil {
		j.atEnd(t.result.Close)
	}
}

// table returns the table that the task's files belong to.
func (t task) table() snapshot.TableID { return t.bin.Files[0].Table }
